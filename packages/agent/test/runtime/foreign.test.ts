import { expect, it } from "@effect/vitest"
import { withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { buildContext, messagesOf } from "../../src/context/build.ts"
import { rowOf } from "../../src/context/rows.ts"
import { last, ofType, on, smallWindow } from "./world.ts"

const textsFor = (...bodies: ReadonlyArray<object>) => {
  const rows = bodies.map((body, position) =>
    rowOf({ position, item: { id: `${position}`, runId: "r", status: "completed", ...body } }),
  )
  const target = {
    transport: "direct",
    recipient: "recipient",
    features: { issuer: "claude", nativeCompaction: true },
    system: "",
    tools: [],
  }
  return messagesOf(buildContext(rows, target)).flatMap(({ parts }) =>
    parts.map(({ type, text }) => `${type}: ${text}`),
  )
}

const said = (text: string) => ({ type: "assistant_message", text })

it("is told another provider's tool calls in words, without its reasoning or a compaction that has no summary", () => {
  expect(
    textsFor(
      { type: "reasoning", text: "Private", native: { signature: "theirs" } },
      { type: "tool_call", name: "Bash", input: { command: "ls" }, output: "a" },
      { type: "compaction", trigger: "auto", strategy: "native", summary: null },
      said("Done"),
    ),
  ).toEqual(['text: [tool call, completed] Bash {"command":"ls"}\na', "text: Done"])
})

it("goes on from a local summary that another provider wrote", () => {
  const summary = { type: "compaction", trigger: "manual", strategy: "local", summary: "So far." }
  expect(textsFor(summary, said("After"))).toEqual([expect.stringMatching(/summary:\n\nSo far\.$/), "text: After"])
})

const turns = (count: number) => Array.from({ length: count }, (_, at) => `turn ${at + 1}`.padEnd(8000, "."))

it.scoped("summarises a foreign history that is somewhat beyond its window", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "openai", ...smallWindow("m"), window: 32_000 })
    const thread = yield* heddle.thread(turns(8), on("echo"))
    heddle.replies({ blocks: [{ type: "text", text: "So far." }] })

    expect(yield* thread.send("next", on("openai"))).toMatchObject({ status: "completed" })
    expect(ofType(yield* thread.get, "compaction")).toMatchObject([{ trigger: "auto", summary: "So far." }])
  }),
)

it.scoped("keeps the first request and the recent turns of one that is far beyond it, also after a restart", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ ...smallWindow(), window: 32_000 })
    const thread = yield* heddle.thread(turns(24), on("echo"))
    yield* thread.send("next", on("direct"))
    yield* heddle.steps({ type: "restart" })
    yield* thread.send("again")

    const leads = last(heddle).history.prompts.map((prompt) => prompt.split(".")[0].slice(0, 14))
    expect(leads).toEqual(["turn 1", "[Part of this ", "turn 23", "turn 24", "next", "again"])
    expect(heddle.model.requests).toHaveLength(2)
    expect(ofType(yield* thread.get, "handoff")).toMatchObject([{ text: expect.stringContaining("left out") }])
  }),
)
