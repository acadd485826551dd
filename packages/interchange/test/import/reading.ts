import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { onTestFinished } from "vitest"
import { sessionReader } from "../../src/import/index.ts"

export const FIXTURES = fileURLToPath(new URL("../../../../fixtures/sessions", import.meta.url))

export const filesUnder = (folder: string) =>
  readdirSync(folder, { recursive: true }).filter((name) => /\.jsonl?$/.test(name))

export const scratch = (): string => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-"))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** Records become lines, and strings stay as they are. */
export const fileOf = (content, path = join(scratch(), "session.jsonl")): string => {
  const lineOf = (record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, Array.isArray(content) ? content.map(lineOf).join("") : content)
  return path
}

export const discover = (...environments) => Effect.runPromise(sessionReader({ environments }).discover)

const collect = (path, format) => Stream.runCollect(sessionReader({ environments: [] }).read(path, format))

export const refusalOf = async (path, format = null) =>
  (await Effect.runPromise(Effect.flip(collect(path, format)))).message

const brief = ({ body, parentKey, status = "completed" }) =>
  [parentKey && ">", body.name ?? body.type, body.text ?? body.output, status !== "completed" && `(${status})`]
    .filter(Boolean)
    .join(" ")

export const read = async (path: string) => {
  const parts = [...(await Effect.runPromise(collect(path, null)))]
  const all = (type) => parts.filter((part) => part.type === type)
  const items = all("item").filter(({ aside }) => !aside)
  return {
    parts,
    session: all("session").at(-1),
    starts: all("run_start"),
    prompts: all("run_start").map(({ prompt, kind }) => prompt?.text ?? `[${kind}]`),
    items,
    shown: items.map(brief),
    asides: all("item").flatMap(({ aside, body }) => (aside ? body.text : [])),
    tokens: all("usage").reduce((sum, { usage, isEstimate }) => sum + (isEstimate ? 0 : usage.total), 0),
    ends: all("run_end"),
    positions: all("run_end").map(({ cursor }) => cursor?.position ?? null),
    problems: all("problem"),
    usage: all("usage").map(({ usage }) => usage),
  }
}
