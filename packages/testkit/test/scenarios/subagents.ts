import { existsSync } from "node:fs"
import { join } from "node:path"
import { directedByPrompt, type Script } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { both, codex, itemsOf, type TestScenario } from "./shared.ts"

const call = (name: string, input: object) => ({ blocks: [{ type: "tool_call", name, input }] }) as const

/** `!delegate PROMPT` starts a subagent and waits for it. `!abandon PROMPT` holds the last reply, and does not wait. */
export const delegating: Script = (request) => {
  const { messages, prompts } = request.history
  const [, verb, prompt] = /^!(delegate|abandon) (.*)/.exec(prompts.at(-1) ?? "") ?? []
  const last = messages.at(-1)
  if (verb === undefined) return directedByPrompt(request)
  if (last.role === "user") {
    return request.transport === "openai"
      ? call("multi_agent_v1__spawn_agent", { message: prompt })
      : call("Agent", { description: "Look", prompt })
  }
  const agent = request.transport === "openai" ? /"agent_id":"([^"]+)"/.exec(last.text)?.[1] : undefined
  if (agent !== undefined && verb === "delegate") return call("multi_agent_v1__wait_agent", { targets: [agent] })
  return { blocks: [{ type: "text", text: "delegated" }], hold: verb === "abandon" }
}

const nestedIn = (items) => items.filter(({ parentItemId }) => parentItemId !== undefined)

export const subagents: ReadonlyArray<TestScenario> = [
  {
    name: "subagent",
    title: "a subagent's work nests under its call, asks the user, is paid for once, and stays out of the context",
    agents: both,
    script: delegating,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        const { runId } = yield* thread.post("!delegate !shell touch inner.txt")
        yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" })
        expect((yield* thread.get).requests).toMatchObject([{ command: expect.stringContaining("touch inner.txt") }])
        yield* thread.respond("accept")

        const ended = yield* thread.idle
        const items = itemsOf(ended, runId)
        const parentItemId = items[1].id
        expect(items[1]).toMatchObject({ type: "tool_call", status: "completed" })
        expect(nestedIn(items)).toMatchObject([
          { type: "tool_call", status: "completed", exitCode: 0, parentItemId },
          { type: "assistant_message", text: "done", parentItemId },
        ])
        expect(items.at(-1)).toMatchObject({ text: "delegated" })
        expect(ended.runs).toMatchObject([{ status: "completed" }])
        heddle.whenLive((requests) => {
          expect(existsSync(join(heddle.folder, "inner.txt"))).toBe(true)
          expect(ended.runs[0].tokenUsage.output).toBe(5 * requests.length)
        })

        const { parts } = yield* heddle.api["thread.context"]({ threadId: thread.id })
        expect(parts.filter(({ position }) => position !== null)).toHaveLength(items.length - 2)

        const fork = yield* thread.fork()
        expect(yield* fork.send("native")).toMatchObject({ status: "completed" })
        expect((yield* fork.get).contextTransfers).toMatchObject([{ resolution: { strategy: "native_fork" } }])

        yield* heddle.steps({ type: "restart" }, { type: "forget_sessions" })
        expect(yield* thread.send("portable")).toMatchObject({ status: "completed" })
        heddle.whenLive((requests) => {
          const told = requests.at(-1).history.messages.flatMap(({ text }) => text.split("\n"))
          expect(told).toContain("delegated")
          expect(told.filter((line) => /^\[tool call.*\] (shell|Bash) /.test(line))).toEqual([])
        })
      }),
  },
  {
    name: "subagent-interrupted",
    title: "an interrupt ends a subagent with its run, and the next run is clean",
    agents: both,
    script: delegating,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        const { runId } = yield* thread.post("!delegate !shell touch inner.txt")
        yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" })
        yield* thread.interrupt
        expect(nestedIn(itemsOf(yield* thread.idle, runId))).toMatchObject([{ status: "interrupted" }])

        const next = yield* thread.send("next")
        expect(itemsOf(yield* thread.get, next.id)).toMatchObject([{ text: "next" }, { text: "re: next" }])
        expect(yield* thread.statuses).toEqual(["interrupted", "completed"])
        heddle.whenLive(() => expect(existsSync(join(heddle.folder, "inner.txt"))).toBe(false))
      }),
  },
  {
    name: "subagent-abandoned",
    title: "a subagent that is still at work when its turn ends is stopped, and adds nothing to the next run",
    agents: codex,
    script: delegating,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        const { runId } = yield* thread.post("!abandon !shell touch inner.txt")
        yield* heddle.steps(
          { type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" },
          { type: "await_model_held" },
          { type: "release_model" },
        )
        const ended = yield* thread.idle
        expect(nestedIn(itemsOf(ended, runId))).toMatchObject([{ type: "tool_call", status: "interrupted" }])
        expect(ended.requests).toMatchObject([{ status: "expired" }])

        const next = yield* thread.send("next")
        expect(itemsOf(yield* thread.get, next.id)).toMatchObject([{ text: "next" }, { text: "re: next" }])
        expect(yield* thread.statuses).toEqual(["completed", "completed"])
        heddle.whenLive(() => expect(existsSync(join(heddle.folder, "inner.txt"))).toBe(false))
      }),
  },
]
