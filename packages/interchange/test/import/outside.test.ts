import { cpSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { claudeOutside, codexOutside } from "../../src/import/outside.ts"
import { boundary, reply, summary, user } from "./claudeLines.ts"
import { discover, FIXTURES, fileOf, read, scratch } from "./reading.ts"

const endOf = async (reader, nativeId: string, since: number, keptUntil = since) => {
  const ends = await Effect.runPromise(
    reader({ sessions: [{ nativeId, position: null }], since, keptUntil, cwd: "/p" }),
  )
  const parts = ends.get(nativeId)
  return {
    prompts: parts.flatMap(({ type, prompt, kind }) => (type === "run_start" ? (prompt?.text ?? `[${kind}]`) : [])),
    unshown: parts.filter(({ spentIn }) => spentIn !== undefined).length,
    problems: parts.filter(({ type }) => type === "problem"),
  }
}

const at = (time: number, ...lines) => lines.map((line) => ({ ...line, timestamp: new Date(time).toISOString() }))
const exchange = (n: number, parent = `a${n - 1}`) =>
  at(n, user(`q${n}`, parent), reply(`a${n}`, `q${n}`, "x".repeat(5000)))
const long = Array.from({ length: 40 }, (_, n) => exchange(n)).flat()
const claudeWith = (...lines) => {
  const CLAUDE_CONFIG_DIR = scratch()
  fileOf(["a torn line from long ago", ...long, ...lines], join(CLAUDE_CONFIG_DIR, "projects/elsewhere/s.jsonl"))
  return claudeOutside({ CLAUDE_CONFIG_DIR })
}

it("reads the end of a Claude Code session, also past old lines that were written again", async () => {
  const compaction = at(41, boundary("b", "a40"), summary("s", "b"))
  const found = await endOf(claudeWith(...exchange(40), ...long, ...compaction), "s", 39)
  expect(found).toMatchObject({ prompts: ["q39", "q40", "[compaction]"], problems: [] })
})

it("leaves out a person's turn that they rewound, but none from before the thread's last run ended", async () => {
  const reader = claudeWith(...exchange(40), ...exchange(41, "a39"))
  expect(await endOf(reader, "s", 39, 39)).toMatchObject({ prompts: ["q39", "q41"], unshown: 1 })
  expect(await endOf(reader, "s", 39, 41)).toMatchObject({ prompts: ["q39", "q40", "q41"], unshown: 0 })
})

it("follows a Codex thread into the file of a rewind", async () => {
  const CODEX_HOME = scratch()
  cpSync(join(FIXTURES, "codex"), CODEX_HOME, { recursive: true })
  const { path, nativeId } = (await discover({ CODEX_HOME })).find((file) => /_[\da-f-]+\.jsonl$/.test(file.path))
  const { starts, prompts } = await read(path)
  const since = (run: number) => endOf(codexOutside({ CODEX_HOME }), nativeId, Date.parse(starts[run].at))
  expect(await since(2)).toMatchObject({ prompts: prompts.slice(2), unshown: 1 })
  expect(await since(4)).toMatchObject({ prompts: prompts.slice(4), unshown: 0 })
})
