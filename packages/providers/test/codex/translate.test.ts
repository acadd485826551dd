import { assert, describe, it } from "@effect/vitest"
import * as Option from "effect/Option"
import { decodeNotification } from "../../src/codex/frames.ts"
import { TurnTranslator } from "../../src/codex/translate.ts"
import type { Report } from "../../src/report.ts"

/** Gives a function that decodes a notification and translates it, leaving out heartbeats. */
const translator = (totalTokens = 0) => {
  const meters = new Map([["main", { model: "big", totalTokens }]])
  const turn = new TurnTranslator({ threadId: "main", cwd: "/repo", trigger: "auto", meters })
  return (method: string, params: object): ReadonlyArray<Report> => {
    const message = decodeNotification({ method, params: { threadId: "main", turnId: "turn", ...params } })
    return turn.translate(Option.getOrThrow(message)).filter(({ type }) => type !== "heartbeat")
  }
}

const finished = (reports: ReadonlyArray<Report>) =>
  reports.flatMap((report) => (report.type === "finish" ? [{ ...report.item, status: report.status }] : []))

const ending = (status: string) => ({ turn: { id: "turn", status, error: null } })

describe("text", () => {
  it("streams the parts of a reasoning summary as the text that it ends with", () => {
    const send = translator()
    const part = (summaryIndex: number, delta: string) =>
      send("item/reasoning/summaryTextDelta", { itemId: "r", summaryIndex, delta })
    const streamed = [...part(0, "a"), ...part(0, "b"), ...part(1, "c")]
    const item = { type: "reasoning", id: "r", summary: ["ab", "c"], content: [] }

    assert.strictEqual(streamed.map((report) => (report.type === "delta" ? report.text : "")).join(""), "ab\n\nc")
    assert.deepInclude(finished(send("item/completed", { item }))[0], { text: "ab\n\nc" })
  })

  it("shows nothing for reasoning without text", () => {
    const send = translator()
    const item = { type: "reasoning", id: "r", summary: [], content: [] }
    assert.isEmpty([...send("item/started", { item }), ...send("item/completed", { item })])
  })

  it("ends a reply that a retry abandons, and says so once", () => {
    const send = translator()
    send("item/agentMessage/delta", { itemId: "m", delta: "half" })
    const error = { message: "Reconnecting... 2/5", codexErrorInfo: { future: [] }, additionalDetails: "reset" }
    const reports = send("error", { error, willRetry: true })

    assert.deepStrictEqual(finished(reports)[0], { type: "assistant_message", text: "half", status: "interrupted" })
    assert.deepInclude(finished(reports)[1], { code: "reply_cut_off" })
    assert.deepInclude(reports.at(-1), { activity: { status: "retrying", message: "reset", attempt: 2 } })
    assert.isEmpty(send("turn/completed", ending("completed")))
  })
})

describe("tools", () => {
  it("gives every kind of change a unified diff, and a relative path inside the folder", () => {
    const changes = [
      { path: "/repo/old", kind: { type: "delete" }, diff: "a\nb" },
      { path: "/repository/x", kind: { type: "update", move_path: null }, diff: "@@ -1 +1 @@\n-a\n+b\n" },
      { path: "/repo/u", kind: { type: "update", move_path: "/repo/v" }, diff: "@@ -1 +1 @@\n-a\n+c\n\n\nMoved to: v" },
    ]
    const item = { type: "fileChange", id: "p", status: "completed", changes }

    assert.deepInclude(finished(translator()("item/completed", { item }))[0], {
      changes: [
        {
          path: "old",
          kind: "deleted",
          diff: "--- a/old\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n\\ No newline at end of file\n",
        },
        {
          path: "/repository/x",
          kind: "modified",
          diff: "--- a//repository/x\n+++ b//repository/x\n@@ -1 +1 @@\n-a\n+b\n",
        },
        { path: "u", kind: "deleted" },
        { path: "v", kind: "added", diff: "--- a/u\n+++ b/v\n@@ -1 +1 @@\n-a\n+c\n" },
      ],
    })
  })

  it("shows an item of an unknown type as a tool call", () => {
    const item = { type: "weave", id: "w", startedAtMs: 1, pattern: "twill", status: "failed", result: "torn" }
    assert.deepStrictEqual(finished(translator()("item/completed", { item })), [
      { type: "tool_call", name: "weave", input: { pattern: "twill" }, output: "torn", status: "failed" },
    ])
  })

  it.each([
    ["interrupted", "up\n"],
    ["completed", "up\n[still running in the background when the turn ended]"],
  ])("keeps the output of a command that is running when its turn is %s", (status, output) => {
    const send = translator()
    const item = { type: "commandExecution", id: "c", command: "serve", cwd: "/repo", status: "inProgress" }
    send("item/started", { item })
    send("item/commandExecution/outputDelta", { itemId: "c", delta: "up\n" })
    assert.deepInclude(finished(send("turn/completed", ending(status)))[0], { output, status })
  })
})

describe("usage", () => {
  const request = {
    totalTokens: 110,
    inputTokens: 100,
    cachedInputTokens: 30,
    cacheWriteInputTokens: 20,
    outputTokens: 10,
    reasoningOutputTokens: 4,
  }
  const usage = { input: 50, cacheRead: 30, cacheWrite: 20, output: 10, reasoning: 4, total: 110 }
  const report = (totalTokens: number, last = request) => ({ tokenUsage: { total: { ...last, totalTokens }, last } })

  it("counts each request once, and none from before the thread was opened", () => {
    const send = translator(500)
    const reports = [500, 610, 610, 720].flatMap((total) => send("thread/tokenUsage/updated", report(total)))
    const spent: Report = { type: "usage", report: { model: "big", usage } }
    assert.deepStrictEqual(reports, [spent, spent])
  })

  it("shows that a command which is still open has gone into the background", () => {
    const send = translator()
    const item = { type: "commandExecution", id: "c", command: "serve", cwd: "/repo", status: "inProgress" }
    send("item/started", { item })
    assert.deepInclude(send("thread/tokenUsage/updated", report(110)), { type: "detach", key: "c" })
  })

  it("does not take an overflow for spending", () => {
    const full = { ...request, totalTokens: 9000, inputTokens: 0, outputTokens: 0 }
    assert.isEmpty(translator()("thread/tokenUsage/updated", report(9000, full)))
  })

  it("names the model that served: the one rerouted to, or a sub-agent's", () => {
    const send = translator()
    send("model/rerouted", { fromModel: "gpt-5.5", toModel: "safe" })
    const item = { type: "subAgentActivity", id: "s", kind: "started", agentThreadId: "sub", agentPath: "/a" }
    send("item/completed", { item: { ...item, model: "small" } })

    assert.deepStrictEqual(
      ["main", "sub"].flatMap((threadId) => send("thread/tokenUsage/updated", { threadId, ...report(110) })),
      ["safe", "small"].map((model): Report => ({ type: "usage", report: { model, usage } })),
    )
  })
})
