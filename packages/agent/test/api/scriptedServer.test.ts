import { assert, describe, expect, it } from "@effect/vitest"
import { type Fault, modelApiDialects, scriptedModel } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import type { Message } from "../../src/api/port.ts"
import { apiAt, user as prompt, senderFor } from "./rig.ts"

const MODEL = "claude-sonnet-5-5"
const PATHS = {
  direct: "/v1/messages",
  bedrock: `/model/${MODEL}/invoke-with-response-stream`,
  chat: "/v1/chat/completions",
}
const COMPACTION = { anthropic_beta: ["compact-2026-09-04"] }
const BINDING = { thinking: { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } } }
const DROP = { ...BINDING, anthropic_beta: ["thinking-binding-controls-2026-08-01"] }

const text = (text: string) => ({ type: "text", text })
const user = (...content: ReadonlyArray<object>) => ({ role: "user", content })
const assistant = (...content: ReadonlyArray<object>) => ({ role: "assistant", content })
const use = (id: string, input: unknown = {}) => ({ type: "tool_use", id, name: "shell", input })
const result = (id: string) => ({ type: "tool_result", tool_use_id: id, content: "ok" })
const HI = user(text("hi"))

/** Posts bodies written by hand, since the clients would never send these. */
const server = Effect.map(scriptedModel(modelApiDialects), (model) => {
  const post = (messages: ReadonlyArray<object>, fields: object = {}, path = PATHS.direct) =>
    Effect.promise(async () => {
      const body = JSON.stringify({ model: MODEL, max_tokens: 10, messages, ...fields })
      const response = await fetch(model.url + path, { method: "POST", body })
      return { status: response.status, body: await response.text() }
    })
  const verdict = (...args: Parameters<typeof post>) =>
    Effect.map(post(...args), ({ status }) => (status === 400 ? model.rejected.at(-1)?.reason : status))
  return { model, post, verdict, ...senderFor(apiAt(model.url, "direct")) }
})

interface Case {
  readonly what: string
  readonly reason: Fault["reason"]
  readonly messages: ReadonlyArray<object>
  readonly fields?: object
  readonly path?: string
}
const fault = (
  what: string,
  reason: Fault["reason"],
  messages: Case["messages"],
  fields = {},
  path?: string,
): Case => ({
  what,
  reason,
  messages,
  fields,
  path,
})

const marked = { ...text("a"), cache_control: { type: "ephemeral" } }
const CLAUDE_FAULTS = [
  fault("a call with no result", "unpaired_call", [HI, assistant(use("a")), HI]),
  fault("a last call with no result", "unpaired_call", [HI, assistant(use("a"))]),
  fault("a result after text", "unpaired_call", [HI, assistant(use("a")), user(text("x"), result("a"))]),
  fault("a result with no call", "unpaired_result", [user(result("a"))]),
  fault("swapped results", "results_out_of_order", [HI, assistant(use("a"), use("b")), user(result("b"), result("a"))]),
  fault("a reused id", "duplicate_id", [
    HI,
    assistant(use("a")),
    user(result("a")),
    assistant(use("a")),
    user(result("a")),
  ]),
  fault("two results for a call", "duplicate_id", [HI, assistant(use("a")), user(result("a"), result("a"))]),
  fault("an invalid id", "invalid_id", [HI, assistant(use("a:0")), user(result("a:0"))]),
  fault("raw arguments", "invalid_arguments", [HI, assistant(use("a", "{")), user(result("a"))]),
  fault("blank text", "empty_text", [user(text(" "))]),
  fault("an empty message", "empty_text", [HI, assistant(), HI]),
  fault("a leading reply", "role_order", [assistant(text("a")), HI]),
  fault("a trailing reply", "role_order", [HI, assistant(text("a"))]),
  fault("five cache marks", "cache_marks", [user(marked, marked, marked, marked, marked)]),
  fault("thinking that ends a reply", "misplaced_thinking", [HI, assistant({ type: "thinking" }), HI]),
  fault("compaction without its beta", "missing_beta", [HI], { compaction: { type: "summarize" } }),
  fault("block_binding without its beta", "missing_beta", [HI], BINDING),
  fault("block_binding on Bedrock", "unsupported_field", [HI], DROP, PATHS.bedrock),
  fault(
    "compaction on Bedrock",
    "unsupported_field",
    [HI],
    { ...COMPACTION, compaction: { type: "summarize" } },
    PATHS.bedrock,
  ),
  fault("adaptive thinking on an old model", "unsupported_field", [HI], {
    model: "claude-haiku-4-5",
    thinking: { type: "adaptive" },
  }),
  fault("an effort that the model lacks", "unsupported_field", [HI], {
    model: "claude-opus-4-6",
    output_config: { effort: "xhigh" },
  }),
  fault(
    "the new API version for an old model on Bedrock",
    "unsupported_field",
    [HI],
    { model: "claude-opus-4-6", anthropic_version: "2026-10-21" },
    PATHS.bedrock,
  ),
]

const calls = (ids: ReadonlyArray<string>, input = "{}") => ({
  role: "assistant",
  tool_calls: ids.map((id) => ({ id, function: { name: "shell", arguments: input } })),
})
const tool = (id: string) => ({ role: "tool", tool_call_id: id, content: "ok" })
const CHAT_FAULTS = [
  fault("a call with no result", "unpaired_call", [HI, calls(["a"]), HI, tool("a")]),
  fault("a result with no call", "unpaired_result", [HI, tool("a")]),
  fault("swapped results", "results_out_of_order", [HI, calls(["a", "b"]), tool("b"), tool("a")]),
  fault("a reused id", "duplicate_id", [HI, calls(["a"]), tool("a"), calls(["a"]), tool("a")]),
  fault("an empty id", "invalid_id", [HI, calls([""]), tool("")]),
  fault("raw arguments", "invalid_arguments", [HI, calls(["a"], "{"), tool("a")]),
  fault("an empty reply", "empty_text", [HI, { role: "assistant", content: null }, HI]),
  fault("signed thinking", "signed_block", [HI, assistant({ type: "thinking", signature: "s" }), HI]),
  fault("a compaction block", "signed_block", [assistant({ type: "compaction", signature: "s" }), HI]),
  fault("an empty list of tools", "unsupported_field", [HI], { tools: [] }),
].map((each) => ({ ...each, path: PATHS.chat }))

describe.each([
  ["the Messages API", CLAUDE_FAULTS],
  ["chat completions", CHAT_FAULTS],
])("%s", (_, faults) => {
  it.scoped.each(faults)("rejects $what", ({ reason, messages, fields, path }) =>
    Effect.gen(function* () {
      const { model, verdict } = yield* server
      assert.strictEqual(yield* verdict(messages, fields, path), reason)
      assert.isEmpty(model.requests)
    }),
  )
})

describe("thinking", () => {
  /** Three turns, each with thinking that the server really signed. */
  const conversation = (model: string) =>
    Effect.gen(function* () {
      const rig = yield* server
      const history: Array<Message> = []
      const thoughts = []
      for (const word of ["a", "b", "c"]) {
        history.push(prompt(`!think ${word}`))
        const { parts } = yield* rig.send({ model, system: "", tools: [], messages: history })
        history.push({ role: "assistant", parts })
        const [part] = parts
        assert(part?.type === "thinking")
        thoughts.push({ type: "thinking", thinking: part.text, signature: part.signature })
      }
      const replay = (...kept: ReadonlyArray<object | undefined>) => [
        ...["a", "b", "c"].flatMap((word, at) => [
          user(text(`!think ${word}`)),
          assistant(...[kept[at], text(`re: !think ${word}`)].filter((block) => block !== undefined)),
        ]),
        HI,
      ]
      return { ...rig, thoughts, replay }
    })

  it.scoped("rejects altered text or signatures, even with drop_block", () =>
    Effect.gen(function* () {
      const { verdict, thoughts, replay } = yield* conversation(MODEL)
      const [a] = thoughts
      const changes = [{ thinking: "x" }, { signature: `${a?.signature}x` }, { signature: `x${a?.signature}` }]
      for (const altered of [
        ...changes.map((change) => ({ ...a, ...change })),
        { type: "redacted_thinking", data: "x" },
      ]) {
        assert.strictEqual(yield* verdict(replay(altered), DROP), "altered_thinking")
      }
    }),
  )

  it.scoped("allows leading or trailing thinking to go, but no gap", () =>
    Effect.gen(function* () {
      const { verdict, thoughts, replay } = yield* conversation(MODEL)
      const [a, b, c] = thoughts
      for (const kept of [[a, b, c], [undefined, b, c], [a], []]) {
        assert.strictEqual(yield* verdict(replay(...kept)), 200)
      }
      assert.strictEqual(yield* verdict(replay(a, undefined, c), DROP), "thinking_gap")
    }),
  )

  it.scoped("rejects thinking after a changed system prompt, tool or message, or with drop_block drops it", () =>
    Effect.gen(function* () {
      const { post, verdict, thoughts, replay } = yield* conversation(MODEL)
      const whole = replay(...thoughts)
      for (const fields of [{ system: "new" }, { tools: [{ name: "new" }] }, { messages: whole.with(2, HI) }]) {
        assert.strictEqual(yield* verdict(whole, fields), "thinking_prefix_changed")
      }
      const { body } = yield* post(whole.with(2, HI), DROP)
      assert.deepStrictEqual<unknown>(body.match(/messages\.\d/g), ["messages.3", "messages.5"])
    }),
  )

  it.scoped("ignores the prefix on a model that does not bind", () =>
    Effect.gen(function* () {
      const { verdict, thoughts, replay } = yield* conversation("claude-opus-5")
      assert.strictEqual(yield* verdict(replay(...thoughts), { model: "claude-opus-5", system: "new" }), 200)
    }),
  )
})

it.scoped("takes a compaction block only first, alone, unchanged and with its beta", () =>
  Effect.gen(function* () {
    const { send, post, verdict } = yield* server
    const block = (yield* send({ compaction: { instructions: null } })).compaction?.block ?? {}
    assert.strictEqual(yield* verdict([assistant(block), HI], COMPACTION), 200)
    assert.strictEqual(yield* verdict([assistant(block), HI]), "missing_beta")

    for (const [error_code, messages] of [
      ["compaction_block_misplaced", [HI, assistant(block), HI]],
      ["compaction_block_misplaced", [assistant(block, block), HI]],
      ["compaction_signature_invalid", [assistant({ ...block, signature: "forged" }), HI]],
      ["compaction_content_mismatch", [assistant({ ...block, content: "other" }), HI]],
      ["compaction_content_mismatch", [assistant({ ...block, added: 1 }), HI]],
    ] as const) {
      const { body } = yield* post(messages, COMPACTION)
      expect(JSON.parse(body)).toMatchObject({ error: { type: "invalid_request_error", details: { error_code } } })
    }
  }),
)
