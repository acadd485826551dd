import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished } from "vitest"
import { acpOutside } from "../../src/acp/outside.ts"
import { encodePosition } from "../../src/acp/position.ts"

const defaults = { model: null, effort: null }
const position = encodePosition({ runs: 1, folder: "", instructions: "", defaults, spentUsd: 0, contextTokens: 0 })
const message = (id: string, time: number, type: string, more = {}) => ({
  id,
  timestamp: new Date(time),
  type,
  content: id,
  ...more,
})
const exchange = (n: number) => [message(`q${n}`, n, "user"), message(`a${n}`, n, "gemini", { tokens: { input: 1 } })]

/** The prompts of a session whose first turn is Heddle's, each with a mark if it has a cursor. */
const geminiTurns = async (...lines) => {
  const HOME = mkdtempSync(join(tmpdir(), "heddle-"))
  onTestFinished(() => rmSync(HOME, { recursive: true }))
  const chats = join(HOME, ".gemini/tmp/project/chats")
  mkdirSync(chats, { recursive: true })
  const records = [{ sessionId: "s" }, ...exchange(1), ...lines]
  writeFileSync(join(chats, "session-0-s.jsonl"), records.map((line) => `${JSON.stringify(line)}\n`).join(""))
  const read = acpOutside({ command: "gemini", args: ["--acp"], env: { HOME } })
  const ends = await Effect.runPromise(
    read({ sessions: [{ nativeId: "s", position }], since: 1, keptUntil: 1, cwd: "/" }),
  )
  return ends
    .get("s")
    .flatMap(({ prompt, cursor, body }) => prompt?.text ?? body?.summary ?? (cursor ? "✓" : []))
    .join(" ")
}

it("leaves out a turn that was rewound in Gemini CLI", async () => {
  expect(await geminiTurns(...exchange(2), { $rewindTo: "q2" }, ...exchange(3))).toBe("q1 ✓ q3 ✓")
})

it("gives no cursor after a rewind over Heddle's turn, or after a summary", async () => {
  expect(await geminiTurns({ $rewindTo: "q1" }, ...exchange(2))).toBe("q1 ✓ q2")
  const taken = message("taken", 2, "gemini", { content: "Got it. Thanks for the additional context!" })
  expect(await geminiTurns(message("summary", 2, "user"), taken, ...exchange(3))).toBe("q1 ✓ summary q3")
})

it("has no reader for an agent that Heddle does not know", () => {
  expect(acpOutside({ command: "another", env: {} })).toBeUndefined()
})
