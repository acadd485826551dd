import { expect, it } from "vitest"
import { outcomeFor, standingDecision } from "../../src/acp/permissions.ts"
import { Translator } from "../../src/acp/Translator.ts"
import { costBetween, tokensIn } from "../../src/acp/usage.ts"

const finished = (...updates) => {
  const translator = new Translator("/repo")
  const reports = [...updates.flatMap((update) => translator.update(update)), ...translator.end("completed")]
  return reports.filter(({ type }) => type === "finish").map(({ item, status }) => ({ ...item, status }))
}
const text = (text, messageId?) => ({
  sessionUpdate: "agent_message_chunk",
  content: { type: "text", text },
  messageId,
})
const call = (fields) => ({ sessionUpdate: "tool_call", toolCallId: "1", ...fields })

it("joins chunks into messages, and parts them at a new id or another item", () => {
  const plan = { sessionUpdate: "plan", entries: [{ content: "read", status: "pending" }] }
  expect(finished(text("a"), text("b"), plan, text("c", "m1"), text("d", "m2"))).toMatchObject([
    { text: "ab" },
    { type: "plan", steps: [{ text: "read", status: "pending" }] },
    { text: "c" },
    { text: "d" },
  ])
})

it("shows every call: one that comes whole, one whose id is used again, and one that never ends", () => {
  const whole = (title) => call({ title, status: "completed" })
  expect(finished(whole("first"), whole("second"), call({ title: "third" }))).toMatchObject([
    { name: "first", status: "completed" },
    { name: "second", status: "completed" },
    { name: "third", status: "interrupted" },
  ])
})

it("asks with the call's input when the request has none", () => {
  const translator = new Translator("/repo")
  translator.update(call({ title: "db_old_query", kind: "other", rawInput: { sql: "select 1" } }))
  expect(translator.permission({ toolCallId: "1", title: "db_old_query", rawInput: {} }).call).toMatchObject({
    name: "db_old_query",
    rawInput: { sql: "select 1" },
  })
})

it("shows a diff as a file change", () => {
  const content = [{ type: "diff", path: "/repo/a.txt", oldText: "old\n", newText: "new\n" }]
  expect(finished(call({ kind: "edit", status: "completed", content }))[0].changes).toEqual([
    { path: "a.txt", kind: "modified", diff: "@@ -1,1 +1,1 @@\n-old\n+new\n" },
  ])
})

it.each([
  ["approval-required", "default", "edit", "/repo/a", null],
  ["auto-accept-edits", "default", "edit", "/repo/a", "accept"],
  ["auto-accept-edits", "default", "edit", "/repo/../a", null],
  ["auto-accept-edits", "default", "execute", "/repo", null],
  ["full-access", "default", "execute", "/", "accept"],
  ["full-access", "default", "switch_mode", "/repo", "decline"],
  ["full-access", "plan", "other", "/repo", "decline"],
  ["full-access", "plan", "read", "/repo/.env", "accept"],
])("under %s and %s, decides %s of %s as %s", (runtimeMode, interactionMode, kind, path, decision) => {
  expect(standingDecision({ kind, locations: [{ path }] }, { runtimeMode, interactionMode, cwd: "/repo" })).toBe(
    decision,
  )
})

it("never makes one acceptance a standing one", () => {
  const request = { options: [{ optionId: "forever", kind: "allow_always" }] }
  expect(outcomeFor("accept", request)).toEqual({ outcome: "cancelled" })
  expect(outcomeFor("acceptForSession", request)).toEqual({ outcome: "selected", optionId: "forever" })
})

it.each([
  { inputTokens: 100, outputTokens: 7 },
  { inputTokens: 100, outputTokens: 10 },
  { inputTokens: 120, outputTokens: 7 },
  { inputTokens: 120, outputTokens: 10 },
])("counts each token once in %o", (counts) => {
  const usage = tokensIn({ ...counts, totalTokens: 130, thoughtTokens: 3, cachedReadTokens: 20 })
  expect(usage).toEqual({ input: 100, output: 10, reasoning: 3, cacheRead: 20, cacheWrite: 0, total: 130 })
})

it("takes a run's cost from a running total, and none from a total of zero", () => {
  expect(costBetween(1, 1.5).cost.picoUsd).toBe(500_000_000_000n)
  expect(costBetween(1, 0.25).cost.picoUsd).toBe(250_000_000_000n)
  expect(costBetween(0, 0)).toEqual({})
})

it("withdraws the part of a reply that came before a retry", () => {
  const translator = new Translator("/repo")
  const [{ key }] = translator.update(text("half"))
  expect(translator.update({ sessionUpdate: "_retry", message: "Cut off", attempt: 1, delayMs: 1000 })).toMatchObject([
    { type: "finish", key, status: "interrupted" },
    { type: "withdraw", key },
    { type: "activity", activity: { status: "retrying", attempt: 1 } },
  ])
})
