import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { loadCommands } from "../../apps/orchestrator/src/cli/commands/all.ts"
import { openApiDocument } from "../../apps/orchestrator/src/server/openapi.ts"
import { migrations } from "../../packages/cluster/src/postgres/migrations.ts"

const ADVICE = "The public surface has changed. If docs/compatibility.md allows that, run `npm run record:surface`"
const WIDTH = 160

const expectRecorded = (name: string, text: string) =>
  expect(`${text}\n`, ADVICE).toMatchFileSnapshot(`../../fixtures/surface/${name}`)

/** JSON with each small part on one line, so that a diff is short. */
const layOut = (value: unknown, indent = ""): string => {
  const flat = JSON.stringify(value)
  if (flat.length <= WIDTH || typeof value !== "object") return flat
  const isList = Array.isArray(value)
  const lines = Object.entries(value).map(
    ([key, part]) => `${indent} ${isList ? "" : `${JSON.stringify(key)}: `}${layOut(part, `${indent} `)}`,
  )
  return `${isList ? "[" : "{"}\n${lines.join(",\n")}\n${indent}${isList ? "]" : "}"}`
}

it("has the recorded OpenAPI document", () =>
  expectRecorded("openapi.json", layOut(JSON.parse(JSON.stringify(openApiDocument())))))

it("has the recorded commands and flags", async () => {
  const usageOf = ({ name, placeholder, required, repeats }) => {
    const usage = `${name}${name.startsWith("-") && placeholder !== null ? ` ${placeholder}` : ""}${repeats ? "..." : ""}`
    return required && (placeholder !== null || !name.startsWith("-")) ? usage : `[${usage}]`
  }
  const lines = (await loadCommands()).flatMap(({ name, args, options }) => [
    ["heddle", name, ...args.map(usageOf)].join(" "),
    ...options.map((option) => `  ${usageOf(option)}`).sort(),
  ])
  return expectRecorded("cli.txt", lines.join("\n"))
})

// A migration is put together from several files, so an edit far away could change one that is released.
it.each(migrations.map((statements, index) => [index + 1, statements]))(
  "has the recorded migration %i for PostgreSQL",
  (format, statements) => expectRecorded(`postgres-${format}.sql`, statements.map((each) => `${each};`).join("\n")),
)

it("has the recorded types in every export", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [fileURLToPath(new URL("types.mjs", import.meta.url))])
  await expectRecorded("types.txt", stdout)
})
