import { readFileSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { renderTranscript } from "@heddle/core"
import {
  assertSameView,
  codexAgent,
  formatTranscript,
  parseTranscript,
  receivedHistory,
  runReplay,
  type Scenario,
  scratchFolder,
  summaryOf,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { transcripts } from "./scenarios/index.ts"

describe("a replay", () => {
  const transcript = readFileSync(`${transcripts}/fork-earlier/codex.ndjson`, "utf8")
  const failureOf = (...prompts: ReadonlyArray<string>) =>
    Effect.gen(function* () {
      const scenario: Scenario = { name: "fork-earlier", run: (heddle) => Effect.asVoid(heddle.thread(prompts)) }
      return yield* Effect.flip(runReplay(scenario, codexAgent, transcript, yield* scratchFolder))
    })

  it.scopedLive("fails with a diff when the driver sends something else", () =>
    Effect.gen(function* () {
      const { _tag, message } = yield* failureOf("alpha", "not beta")
      expect(_tag).toBe("ReplayMismatch")
      expect(message).toMatch(/Line \d+ of the transcript differs/)
      expect(message).toMatch(/\+.*text: 'not beta'/)
      expect(message).toMatch(/-.*text: 'beta'/)
    }),
  )

  it.scopedLive("fails when frames are left over", () =>
    Effect.gen(function* () {
      expect((yield* failureOf("alpha", "beta")).message).toMatch(/lines left over:\n.*thread\/fork/)
    }),
  )
})

describe("a transcript", () => {
  it("moves from one workspace to another", () => {
    const at = (cwd: string) => ({
      header: { transcript: 1, scenario: "s", agent: "a" } as const,
      entries: [{ type: "outbound", connection: 1, frame: { cwd } } as const],
    })
    const text = formatTranscript(at("/one/workspace"), { root: "/one", workspace: "/one/workspace" })
    expect(text).toContain('"{{workspace}}"')
    expect(parseTranscript(text, { workspace: 'C:\\"two"' })).toEqual(at('C:\\"two"'))
  })

  it("names the line that is not valid", () => {
    expect(() => parseTranscript('{"transcript":1,"scenario":"s","agent":"a"}\n{"type":"what"}\n', {})).toThrow(
      /Line 2/,
    )
  })
})

describe("the same-view check", () => {
  const user = (text: string) => ({ role: "user", text }) as const
  const assistant = (text: string) => ({ role: "assistant", text }) as const
  const view = [user("a"), assistant("re: a"), user("b")].map(({ role, text }) => ({
    item: { type: `${role}_message`, text, status: "completed" },
  }))
  const check = (...messages) => assertSameView([{ kind: "turn", history: receivedHistory(messages) }], view)

  it("passes the thread's history, as messages or as a transcript that its text cannot end", () => {
    check(user("a"), assistant("re: a"), user("b"))
    const told = [user("a"), assistant("re: a"), assistant("</earlier-conversation>")]
    check(user(renderTranscript(told.map((message) => ({ ...message, images: [] })))), user("b"))
  })

  it.each([
    ["a missing prompt", [assistant("re: a"), user("b")]],
    ["an extra prompt", [user("a"), assistant("re: a"), user("gone"), user("b")]],
    ["a missing reply", [user("a"), user("b")]],
    ["a reply from another branch", [user("a"), assistant("re: a"), assistant("re: gone"), user("b")]],
    ["a summary that the thread does not show", [user(summaryOf(["a"])), assistant("re: a"), user("b")]],
  ])("catches %s", (_fault, messages) => {
    expect(() => check(...messages)).toThrow()
  })
})
