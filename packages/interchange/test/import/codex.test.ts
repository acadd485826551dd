import { describe, expect, it } from "vitest"
import { fileOf, read } from "./reading.ts"

const START = "2025-01-01T00:00:00.000Z"
const line = (type, payload, timestamp = START) => ({ timestamp, type, payload })
const event = (type, fields = {}) => line("event_msg", { type, ...fields })
const item = (payload) => line("response_item", payload)
const meta = (id, more = {}) => line("session_meta", { id, cwd: "/p", ...more })
const message = (role, text) => ({ type: "message", role, content: [{ type: "input_text", text }] })
const tokens = (total, timestamp = START) => {
  const last_token_usage = { input_tokens: 8, cached_input_tokens: 3, output_tokens: 2 }
  const info = { total_token_usage: { total_tokens: total }, last_token_usage }
  return line("event_msg", { type: "token_count", info }, timestamp)
}
const olderTurn = (text) => [
  item(message("user", text)),
  event("user_message", { message: text }),
  event("agent_message", { message: `re ${text}` }),
  item(message("assistant", `re ${text}`)),
]
const turn = (text) => [event("task_started", { turn_id: text }), ...olderTurn(text), event("task_complete")]
const rollout = (...lines) => read(fileOf([meta("t"), ...lines]))

describe("a Codex rollout", () => {
  it.each([turn, olderTurn])("shows what is recorded twice once, and no injected context (%#)", async (turnOf) => {
    const context = item(message("user", "<environment_context>\n</environment_context>"))
    const { prompts, shown, ends } = await rollout(context, ...turnOf("same"), context, ...turnOf("same"))
    expect(prompts).toEqual(["same", "same"])
    expect(shown).toEqual(["assistant_message re same", "assistant_message re same"])
    expect(ends).toMatchObject([{ outcome: "completed" }, { outcome: "completed" }])
  })

  it.each([turn, olderTurn])("drops the turns that were rolled back (%#)", async (turnOf) => {
    const back = event("thread_rolled_back", { num_turns: 2 })
    expect((await rollout(...["a", "b", "c"].flatMap(turnOf), back, ...turnOf("d"))).prompts).toEqual(["a", "d"])
  })

  it("counts the tokens of turns that were rolled back, and of those that show nothing", async () => {
    const back = event("thread_rolled_back", { num_turns: 1 })
    const silent = [event("task_started", { turn_id: "x" }), tokens(30), event("task_complete")]
    const found = await rollout(...turn("a"), tokens(10), ...turn("b"), tokens(20), back, ...silent)
    expect(found).toMatchObject({ prompts: ["a"], tokens: 30 })
  })

  it("keeps a message that has no twin, or counts it", async () => {
    const odd = [event("agent_message", { message: "review" }), item(message("user", "Warning"))]
    const found = await rollout(...turn("a"), ...turn("b").toSpliced(-1, 0, ...odd), ...turn("c"))
    expect(found.shown).toEqual(["re a", "re b", "review", "re c"].map((text) => `assistant_message ${text}`))
    expect(found).toMatchObject({
      asides: [expect.stringContaining("1 message")],
      positions: [expect.any(String), null, null],
    })
  })

  it("finds the user's words after injected context", async () => {
    const context = "<environment_context>x</environment_context>"
    expect((await rollout(item(message("user", `${context}\ngo`)), item(message("assistant", "ok")))).prompts).toEqual([
      "go",
    ])
  })

  it("is read in the oldest form, which has no wrapper and no cursor", async () => {
    const output = JSON.stringify({ output: "no", metadata: { exit_code: 2 } })
    const found = await read(
      fileOf([
        { id: "t", timestamp: START, instructions: null },
        { record_type: "state" },
        message("user", "<user_instructions>x</user_instructions>"),
        message("user", "go"),
        { type: "function_call", call_id: "c", name: "shell", arguments: '{"command":["bash","-lc","ls x"]}' },
        { type: "function_call_output", call_id: "c", output },
        message("assistant", "done"),
      ]),
    )
    expect(found).toMatchObject({ session: { nativeId: "t" }, prompts: ["go"], positions: [null] })
    expect(found.shown).toEqual(["shell no (failed)", "assistant_message done"])
    expect(found.items[0].body).toMatchObject({ input: { command: "bash -lc 'ls x'" }, exitCode: 2 })
  })

  it("counts a repeated report once, and cached tokens apart", async () => {
    const { usage } = await rollout(...olderTurn("a"), tokens(10), tokens(10), tokens(20))
    expect(usage).toMatchObject(Array(2).fill({ input: 5, cacheRead: 3, output: 2, total: 10 }))
  })

  it("does not pay for the history that a fork copied under a second session_meta", async () => {
    const later = tokens(20, "2025-01-01T00:01:00.000Z")
    const found = await rollout(meta("parent"), ...olderTurn("a"), tokens(10), ...olderTurn("b"), later)
    expect(found).toMatchObject({ session: { nativeId: "t" }, prompts: ["a", "b"], usage: [{ total: 10 }] })
  })

  it("tells a steer, and turns that were aborted, failed or killed", async () => {
    const open = (text) => turn(text).slice(0, 3)
    const { ends, shown } = await rollout(
      ...[...open("a"), ...olderTurn("more").slice(0, 2), event("turn_aborted")],
      ...[...open("b"), event("error", { message: "quota" }), event("task_complete")],
      ...[...open("c"), item({ type: "function_call", call_id: "c", name: "exec_command", arguments: '{"cmd":"x"}' })],
    )
    expect(shown).toEqual(["user_message more", "shell (interrupted)"])
    expect(ends).toMatchObject([
      { outcome: "interrupted", cursor: { nativeId: "t" } },
      { outcome: "failed", error: "quota" },
      { outcome: "interrupted", cursor: null },
    ])
  })

  it("reports a torn line, and gives no cursor from there on", async () => {
    const found = await rollout(...turn("a"), '{"timestamp":"20', ...turn("b"))
    expect(found).toMatchObject({ problems: [{ line: 8 }], prompts: ["a", "b"], positions: [expect.any(String), null] })
  })

  it("does not take the inner object at which a line was torn for a record", async () => {
    const torn = `{"type":"compacted","payload":{"replacement_history":[${JSON.stringify(message("user", "old"))}`
    expect(await rollout(...turn("a"), torn)).toMatchObject({ problems: [{ line: 8 }], prompts: ["a"] })
  })

  it("says so when the file with its earlier turns is gone", async () => {
    const history_base = { thread_id: "lost", end_ordinal_exclusive: 9 }
    const found = await read(fileOf([meta("t", { history_base }), ...turn("b")]))
    expect(found).toMatchObject({ prompts: ["b"], positions: [null] })
    expect(found.problems).toMatchObject([{ line: 1, message: expect.stringContaining("rollout lost") }])
  })
})

it("reports a token count that is not a number, and keeps the turn's cursor", async () => {
  const info = { total_token_usage: { total_tokens: 9 }, last_token_usage: { input_tokens: "many", output_tokens: 2 } }
  const found = await rollout(...turn("a").toSpliced(-1, 0, event("token_count", { info })))
  expect(found.problems).toMatchObject([{ line: 7, message: expect.stringContaining("input_tokens") }])
  expect(found).toMatchObject({ tokens: 2, positions: [expect.any(String)] })
})
