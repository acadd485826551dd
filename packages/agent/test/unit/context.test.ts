import { describe, expect, it } from "vitest"
import { chooseCut, manualBounds } from "../../src/compaction/cut.ts"
import { transcriptWithin } from "../../src/compaction/transcript.ts"
import { buildContext, messagesOf } from "../../src/context/build.ts"
import { pairingFault } from "../../src/context/pairing.ts"
import { alteredInToolLoop } from "../../src/context/thinking.ts"
import { called, foreign, pruned, rows, said, target, thought, tokens, user } from "./rows.ts"

const contextOf = (...drafts) => buildContext(rows(...drafts), target())

describe("messages", () => {
  it("answers a call that a crash left without a result, and keeps the text that was cut off", () => {
    const messages = messagesOf(
      contextOf(
        user("a"),
        said("half", { status: "interrupted" }),
        called("shell", null, { after: 1, status: "interrupted" }),
      ),
    )
    expect(messages).toMatchObject([
      { role: "user" },
      { role: "assistant", parts: [{ text: "half" }, { type: "tool_call" }] },
      { role: "tool", results: [{ isError: true, output: expect.stringContaining("cut off") }] },
    ])
  })

  it("gives calls valid, distinct ids when a server does not", () => {
    const drafts = ["call_0", "call_0", "functions.shell:0", undefined].map((callId) =>
      called("shell", "ok", { callId }),
    )
    const messages = messagesOf(contextOf(user("a"), ...drafts))
    const ids = messages.flatMap((message) => (message.role === "tool" ? message.results[0].callId : []))
    expect(ids).toEqual(["call_0", "heddle_call_2", "heddle_call_3", "heddle_call_4"])
    expect(pairingFault(messages)).toBeNull()
  })

  it("tells another provider's tool calls in words, and leaves out its reasoning and its compactions", () => {
    const history = contextOf(
      user("a"),
      foreign({ type: "reasoning", text: "secret" }),
      foreign({ type: "tool_call", name: "Bash", input: { command: "ls" }, output: "a.txt" }),
      foreign({ type: "compaction", summary: null }),
    )
    expect(messagesOf(history).slice(1)).toEqual([
      { role: "assistant", parts: [{ type: "text", text: '[tool call, completed] Bash {"command":"ls"}\na.txt' }] },
    ])
  })
})

describe("pairing", () => {
  const calls = (...ids) => ({ role: "assistant", parts: ids.map((id) => ({ type: "tool_call", id })) })
  const results = (...ids) => ({ role: "tool", results: ids.map((callId) => ({ callId })) })
  const text = { role: "user", parts: [] }

  it.each([
    ["a call at the end", [text, calls("a")]],
    ["a message between a call and its result", [calls("a"), text, results("a")]],
    ["a result with no call", [text, results("a")]],
    ["a missing result", [calls("a", "b"), results("a")]],
    ["results out of order", [calls("a", "b"), results("b", "a")]],
    ["a repeated id", [calls("a"), results("a"), calls("a"), results("a")]],
  ])("finds %s", (_fault, messages) => expect(pairingFault(messages)).toEqual(expect.any(String)))
})

describe("thinking", () => {
  const { prefix } = contextOf()
  const turn = (text: string, madeWith = prefix, options = {}) => [
    user("q"),
    thought(text, madeWith, options),
    said("a", { after: 1 }),
  ]
  const sent = (drafts, to = target()) =>
    messagesOf(buildContext(rows(...drafts), to)).flatMap((message) =>
      message.role === "assistant" ? message.parts.flatMap((part) => (part.type === "thinking" ? part.text : [])) : [],
    )

  it("leaves out what was made under another system prompt, and all before it, on a model that binds", () => {
    const drafts = [...turn("one"), ...turn("two", "another prefix"), ...turn("three")]
    expect(sent(drafts)).toEqual(["three"])
    expect(sent(drafts, target({ bindsThinking: false }))).toEqual(["one", "two", "three"])
  })

  it("leaves out what came before a pruning", () => {
    expect(sent([...turn("one"), pruned(1), ...turn("two")])).toEqual(["two"])
  })

  it("leaves it all out for a model that cannot read it", () => {
    expect(sent(turn("one"), target({ issuer: "another" }))).toEqual([])
  })

  it("never sends altered thinking, and objects only in the tool loop in progress", () => {
    const altered = [...turn("one"), ...turn("changed", prefix, { sealed: "two" })]
    expect(alteredInToolLoop(rows(...altered))).toMatchObject({ position: 4 })
    expect(alteredInToolLoop(rows(...altered, user("next")))).toBeUndefined()
    expect(sent([...altered, ...turn("three")])).toEqual(["three"])
  })
})

describe("the count", () => {
  it("is the provider's newest, plus four characters a token for what came after", () => {
    const context = contextOf(
      user("a"),
      said("b", { contextTokens: 5000 }),
      called("shell", tokens(300), { after: 1 }),
      user(tokens(20)),
    )
    expect(context).toMatchObject({ tokens: 5320, estimated: false })
  })

  it("is an estimate of everything where there is none, or the history was edited since", () => {
    const empty = contextOf().tokens
    expect(contextOf(user(tokens(100)))).toMatchObject({ tokens: empty + 100, estimated: true })
    expect(contextOf(user(tokens(100)), said(tokens(10), { contextTokens: 90_000 }), pruned(0))).toMatchObject({
      tokens: empty + 110,
      estimated: true,
    })
  })
})

describe("the cut", () => {
  const { entries } = contextOf(
    user(tokens(10)),
    called("shell", tokens(500)),
    called("shell", tokens(500)),
    said(tokens(10)),
  )

  it("keeps the newest tool rounds that fit, each call with its result", () => {
    const cut = chooseCut(entries, 700, { least: 1, most: entries.length })
    expect(entries.slice(cut).flatMap(({ messages }) => messages.map(({ role }) => role))).toEqual([
      "assistant",
      "tool",
      "assistant",
    ])
  })

  it("summarises something by hand however short two turns are, and all of a single turn", () => {
    const two = contextOf(user("a"), said("b"), user("c"), said("d")).entries
    expect(chooseCut(two, 15_000, manualBounds(two))).toBe(2)
    expect(chooseCut(entries, 15_000, manualBounds(entries))).toBe(entries.length)
  })
})

describe("the summariser's transcript", () => {
  it("clips long messages before it leaves any out", () => {
    const transcript = transcriptWithin(contextOf(user("first"), said(tokens(50_000)), user("last")), 10_000)
    expect(transcript.omitted).toBe(0)
    expect(transcript.text.length).toBeLessThanOrEqual(10_000)
    expect(transcript.text).toMatch(/first.*left out.*last/s)
  })

  it("then leaves out the oldest and counts them, and gives up if nothing fits", () => {
    const many = contextOf(...Array.from({ length: 100 }, (_, index) => user(`message ${index}.`)))
    const { text, omitted } = transcriptWithin(many, 1000)
    expect(text).not.toContain(`message ${omitted - 1}.`)
    expect(text).toContain(`message ${omitted}.`)
    expect(transcriptWithin(many, 50)).toBeNull()
  })
})
