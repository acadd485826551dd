import { expect, it } from "@effect/vitest"
import { withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { betasOf, blocksIn, call, fullAccess, image, last, noticesOf, ofType, on, say, smallWindow } from "./world.ts"

it.scoped.each(["direct", "vertex"] as const)(
  "stores the signed block, and leads with it after a restart, on %s",
  (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: transport })
      const thread = yield* heddle.thread(["!think alpha", "beta"])
      yield* thread.compact
      expect(last(heddle).body.compaction).toEqual({ type: "summarize" })
      const [item] = ofType(yield* thread.get, "compaction")
      expect(item).toMatchObject({ strategy: "native", summary: expect.stringContaining("alpha") })

      yield* heddle.steps({ type: "restart" })
      yield* thread.send("gamma")
      const [first, ...rest] = last(heddle).body.messages
      expect(first).toEqual({ role: "assistant", content: [item.native.signed.block] })
      expect(first.content[0].signature).toEqual(expect.any(String))
      expect(rest).toMatchObject([{ role: "user", content: [{ text: "gamma" }] }])
      expect(betasOf(last(heddle))).toContain("compact-")
    }),
)

it.scoped.each(["vertex", "bedrock", "openai"])(
  "gives %s the summary as text and no beta, through an attachment and a restart, and the block again on return",
  (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent()
      const thread = yield* heddle.thread(["alpha", "beta"])
      yield* thread.compact
      yield* thread.send("!think gamma", { ...on(transport), attachments: [image] })
      yield* heddle.steps({ type: "restart" })
      yield* thread.send("delta")

      const request = last(heddle)
      expect(request).toMatchObject({
        transport,
        imageCount: 1,
        history: { summarised: 2, prompts: ["alpha", "beta", "!think gamma", "delta"] },
      })
      expect(blocksIn(request, "compaction")).toEqual([])
      expect(betasOf(request)).not.toContain("compact-")

      expect((yield* thread.send("epsilon", on("direct"))).status).toBe("completed")
      expect(blocksIn(last(heddle), "compaction")).toHaveLength(1)
    }),
)

it.scoped.each([
  { transport: "bedrock", model: undefined, reason: "Amazon Bedrock" },
  { transport: "openai", model: undefined, reason: "no native compaction" },
  { transport: "direct", model: "claude-sonnet-4-5", reason: "claude-sonnet-4-5 does not have" },
])(
  "refuses the native strategy on $transport $model with the reason, and auto is local there",
  ({ transport, model, reason }) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent()
      const thread = yield* heddle.thread(["alpha", "beta"], on(transport, model))
      const refusal = yield* Effect.flip(heddle.dispatch({ type: "compact", threadId: thread.id, strategy: "native" }))
      expect(refusal).toMatchObject({
        _tag: "NotSupported",
        field: "strategy",
        message: expect.stringContaining(reason),
      })

      expect((yield* thread.compact).ordinal).toBe(3)
      expect(ofType(yield* thread.get, "compaction")).toMatchObject([{ strategy: "local" }])
    }),
)

it.scoped.each([
  { what: "a refusal", reply: { blocks: [], stop: "refusal" } },
  { what: "an empty summary", reply: { blocks: [say("")] } },
])("bills $what, and leaves the context intact", ({ reply }) =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    const thread = yield* heddle.thread(["alpha", "beta"])
    heddle.replies({ ...reply, usage: { input: 1_000_000, output: 0 } })
    expect(yield* thread.compact).toMatchObject({ status: "failed", error: { _tag: "CompactionFailed" }, costUsd: 2 })

    yield* thread.send("gamma")
    expect(last(heddle).history).toMatchObject({ summarised: 0, prompts: ["alpha", "beta", "gamma"] })
  }),
)

it.scoped("compacts natively by itself, before the user's message and in mid-task", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent(smallWindow())
    const thread = yield* heddle.thread(["!tokens 28000", "beta"], fullAccess)
    expect(last(heddle).history).toMatchObject({ summarised: 1, messages: [{ text: "beta" }] })

    heddle.replies({ blocks: [call("shell", { command: "true" })], usage: { input: 28_000, output: 5 } })
    expect((yield* thread.send("gamma")).status).toBe("completed")
    expect(last(heddle).history).toMatchObject({
      summarised: 3,
      messages: [{ text: expect.stringMatching(/Go on.*gamma/s) }],
    })
    expect(blocksIn(last(heddle), "compaction")).toHaveLength(1)
    expect(ofType(yield* thread.get, "compaction")).toMatchObject(
      Array(2).fill({ trigger: "auto", strategy: "native" }),
    )
  }),
)

it.scoped.each([
  { what: "refused", reply: { blocks: [], stop: "refusal" } },
  { what: "unavailable", reply: { refusal: "server_error" } },
])("falls back to a local summary when an automatic native one is $what, and says so", ({ reply }) =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ ...smallWindow(), maxRetries: 0 })
    const thread = yield* heddle.thread(["!tokens 28000"])
    heddle.replies(reply)
    expect((yield* thread.send("beta")).status).toBe("completed")

    const projection = yield* thread.get
    expect(noticesOf(projection)).toEqual(["native_compaction_failed"])
    expect(ofType(projection, "compaction")).toMatchObject([{ strategy: "local" }])
  }),
)
