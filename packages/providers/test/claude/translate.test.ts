import { assert, describe, it } from "@effect/vitest"
import * as Schema from "effect/Schema"
import { AgentMessage, type ResultMessage } from "../../src/claude/messages.ts"
import { turnOutcome, usageOf } from "../../src/claude/outcome.ts"
import { noPrices } from "../../src/claude/spending.ts"
import { begin, translate } from "../../src/claude/translate.ts"
import type { Report } from "../../src/report.ts"

const delta = (text: string) => ({
  type: "stream_event",
  event: { type: "content_block_delta", delta: { type: "text_delta", text } },
})
const assistant = (uuid: string, block: object, model = "opus") => ({
  type: "assistant",
  uuid,
  message: { model, content: [block] },
})
const call = (name: string, input: object) => assistant("call", { type: "tool_use", id: "t1", name, input })
const toolResult = (result: object, rest: object = {}) => ({
  type: "user",
  uuid: "result",
  message: { content: [{ type: "tool_result", tool_use_id: "t1", ...result }] },
  ...rest,
})

const play = (...raw: ReadonlyArray<object>) => {
  let progress = begin({ cwd: "/project", interactionMode: "default" })
  const reports: Array<Report> = []
  for (const message of Schema.decodeUnknownSync(Schema.Array(AgentMessage))(raw)) {
    if (message.type === "result" || message.type === "command_lifecycle") continue
    const [next, made] = translate(progress, message)
    progress = next
    reports.push(...made)
  }
  const ending = (result: Omit<ResultMessage, "type">) => ({
    progress,
    result: { type: "result" as const, ...result },
    stopped: false,
  })
  return { reports, ending, finished: reports.filter((report) => report.type === "finish") }
}

describe("items", () => {
  it("ends the text of a request that was retried, and starts a new item", () => {
    const { finished } = play(
      delta("Hal"),
      { type: "stream_event", event: { type: "message_start" } },
      delta("Whole"),
      assistant("a", { type: "text", text: "Whole" }),
    )
    assert.deepStrictEqual(finished, [
      { type: "finish", key: "item-1", item: { type: "assistant_message", text: "Hal" }, status: "interrupted" },
      { type: "finish", key: "item-2", item: { type: "assistant_message", text: "Whole" }, status: "completed" },
    ])
  })

  it("shows nothing for withheld reasoning or for a block of an unknown type", () => {
    const { finished } = play(assistant("a", { type: "thinking", thinking: "" }), assistant("b", { type: "hologram" }))
    assert.isEmpty(finished)
  })

  it("takes an edit's diff from its result, and keeps a path outside the folder whole", () => {
    const structuredPatch = [{ oldStart: 7, oldLines: 1, newStart: 7, newLines: 1, lines: ["-a", "+b"] }]
    const { finished } = play(
      call("Edit", { file_path: "/project-two/x.ts", old_string: "a", new_string: "b" }),
      toolResult({ content: "ok" }, { tool_use_result: { structuredPatch } }),
    )
    assert.deepStrictEqual(finished[0]?.item, {
      type: "file_change",
      changes: [{ path: "/project-two/x.ts", kind: "modified", diff: "@@ -7,1 +7,1 @@\n-a\n+b\n" }],
    })
  })

  it("keeps the text of a tool result whose other parts are unknown", () => {
    const content = [{ type: "text", text: "one" }, { type: "image" }, { type: "text", text: "two" }]
    const { finished } = play(call("mcp__db__query", {}), toolResult({ content }, { tool_use_result: [1] }))
    assert.deepInclude(finished[0]?.item, { type: "tool_call", output: "one\ntwo" })
  })

  it("does not show a to-do list that was refused as a plan", () => {
    const { finished } = play(call("TodoWrite", { todos: [] }), toolResult({ content: "No", is_error: true }))
    assert.deepStrictEqual([finished[0]?.item.type, finished[0]?.status], ["tool_call", "failed"])
  })
})

describe("positions", () => {
  const reply = assistant("a", { type: "text", text: "Hi" })
  const interrupted = { is_error: true, terminal_reason: "aborted_streaming" }

  it("gives none when the items hold what the native history lacks", () => {
    assert.strictEqual(turnOutcome(play(reply).ending(interrupted)).position, "a")
    assert.isNull(turnOutcome(play(reply, delta("and")).ending(interrupted)).position)
    assert.isNull(turnOutcome(play(call("Bash", { command: "ls" })).ending(interrupted)).position)
  })

  it("gives a failed turn one only if the request was refused outright", () => {
    const error = { ...assistant("e", { type: "text", text: "API Error" }, "<synthetic>"), error: "server_error" }
    const failed = { is_error: true, terminal_reason: "api_error" }
    assert.strictEqual(turnOutcome(play(reply, error).ending(failed)).position, "e")
    assert.isNull(turnOutcome(play({ ...reply, aborted: true }, error).ending(failed)).position)
    assert.isNull(turnOutcome(play(reply).ending({ is_error: true, terminal_reason: "model_error" })).position)
  })
})

describe("a refusal", () => {
  const inReply = (id: string, frame) => ({ ...frame, message: { ...frame.message, id } })
  const started = (id: string) => ({
    type: "stream_event",
    event: { type: "message_start", message: { id, model: "opus" } },
  })
  const fallback = (...retracted_message_uuids: ReadonlyArray<string>) => ({
    type: "system",
    subtype: "model_refusal_fallback",
    original_model: "opus",
    fallback_model: "older",
    retracted_message_uuids,
  })
  const withdrawn = (reports: ReadonlyArray<Report>) =>
    reports.flatMap((report) => (report.type === "withdraw" || report.status === "withdrawn" ? report.key : []))

  it("withdraws a call that has no result and text that only streamed, once, and keeps the position", () => {
    const kept = { ...assistant("kept", { type: "text", text: "Hi" }, "older"), supersedes: ["call"] }
    const { reports, ending } = play(call("Bash", { command: "ls" }), delta("and"), fallback("call"), kept)
    assert.deepStrictEqual(withdrawn(reports), ["item-1", "t1"])
    assert.strictEqual(turnOutcome(ending({})).position, "kept")
  })

  it("that no model gets past withdraws the calls that led to it, and leaves the earlier text", () => {
    const { reports, ending } = play(
      inReply("first", assistant("a", { type: "text", text: "Looking" })),
      inReply("first", call("Bash", { command: "ls" })),
      toolResult({ content: "flagged" }),
      started("second"),
      { type: "assistant", uuid: "e", message: { model: "<synthetic>", stop_reason: "refusal", content: [] } },
    )
    assert.deepStrictEqual(withdrawn(reports), ["t1"])
    const result = turnOutcome(ending({ is_error: true, terminal_reason: "api_error" }))
    assert.deepStrictEqual([result.position, result.error._tag], [null, "ProviderFailed"])
  })
})

describe("usage", () => {
  const { ending } = play(assistant("a", { type: "text", text: "Hi" }))
  const spent = { inputTokens: 10, outputTokens: 5, cacheReadInputTokens: 2, cacheCreationInputTokens: 1, costUSD: 0.1 }

  it("counts each model by itself, and last the one that served the turn", () => {
    const models = { opus: { ...spent, thinkingTokens: 3, costUSD: 0.2 }, haiku: spent }
    const usage = { input: 10, output: 5, reasoning: 0, cacheRead: 2, cacheWrite: 1, total: 18 }
    assert.deepStrictEqual(usageOf(ending({ model_usage_since_last_result: models }), noPrices), [
      { model: "haiku", usage, cost: { picoUsd: 100_000_000_000n, estimated: true } },
      { model: "opus", usage: { ...usage, reasoning: 3 }, cost: { picoUsd: 200_000_000_000n, estimated: true } },
    ])
  })

  it("gives no cost when the SDK knows no price, or reports only tokens", () => {
    const unpriced = { local: { ...spent, costBasis: "unknown" } }
    assert.hasAllKeys(usageOf(ending({ model_usage_since_last_result: unpriced }), noPrices)[0], ["model", "usage"])
    assert.hasAllKeys(usageOf(ending({ usage: { input_tokens: 1 } }), noPrices)[0], ["model", "usage"])
  })
})
