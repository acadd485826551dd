import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { decodeInput, type MethodName, suggestName } from "../src/index.ts"

const refusal = (method: MethodName, input: unknown) => Either.getOrThrow(Either.flip(decodeInput(method, input)))

const create = { type: "thread.create", commandId: "c", threadId: "t", modelSelection: { instanceId: "echo" } }
const send = { type: "message.dispatch", commandId: "c", threadId: "t", text: "Hello" }
const fork = { type: "thread.fork", commandId: "c", sourceThreadId: "t", targetThreadId: "f" }

describe("decodeInput", () => {
  it("reads null as a field left out", () => {
    const decoded = decodeInput("dispatch", {
      ...create,
      title: null,
      modelSelection: { instanceId: "echo", model: null },
    })
    expect(Either.getOrThrow(decoded)).toStrictEqual(create)
  })

  it.each<[MethodName, unknown, string, string]>([
    ["dispatch", { ...send, text: 7 }, "text", 'Invalid "text": expected a string, got 7.'],
    ["dispatch", { ...create, title: [] }, "title", 'Invalid "title": expected a string, got an array.'],
    [
      "dispatch",
      { ...create, modelSelection: {} },
      "modelSelection.instanceId",
      'Missing "modelSelection.instanceId": expected a string.',
    ],
    [
      "dispatch",
      { ...send, modelSelection: "echo" },
      "modelSelection",
      'Invalid "modelSelection": expected an object, got "echo".',
    ],
    ["dispatch", { ...send, message_id: "m" }, "message_id", 'Unknown field "message_id". Did you mean "messageId"?'],
    [
      "dispatch",
      { ...send, modelSelection: { instanceId: "e", modle: "m" } },
      "modelSelection.modle",
      'Unknown field "modelSelection.modle". Did you mean "model"?',
    ],
    [
      "dispatch",
      { ...send, threadId: "" },
      "threadId",
      'Invalid "threadId": expected 1 to 200 characters, none of them a control character, got "".',
    ],
    [
      "dispatch",
      { ...fork, sourcePoint: { type: "run" } },
      "sourcePoint.runId",
      'Missing "sourcePoint.runId": expected a string.',
    ],
    [
      "dispatch",
      { ...fork, sourcePoint: { type: "latest" } },
      "sourcePoint.type",
      'Invalid "sourcePoint.type": expected one of "latest_stable", "run", "before_run", "checkpoint", got "latest". Did you mean "latest_stable"?',
    ],
    [
      "dispatch",
      { ...fork, workspace: "copy" },
      "workspace",
      'Invalid "workspace": expected "shared" or "isolated", got "copy".',
    ],
    ["dispatch", [], "", "Invalid input: expected an object, got an array."],
    ["thread.items", { threadId: "t", limit: 0 }, "limit", 'Invalid "limit": expected a positive number, got 0.'],
    ["thread.items", { threadId: "t", limit: 1.5 }, "limit", 'Invalid "limit": expected an integer, got 1.5.'],
    ["thread.items", { threadId: "t", limit: "5" }, "limit", 'Invalid "limit": expected a number, got "5".'],
    ["thread.get", { threadId: "t", colour: 1 }, "colour", 'Unknown field "colour". Use one of: threadId, atSequence.'],
    ["providers.list", { verbose: true }, "verbose", 'Unknown field "verbose". Remove it.'],
  ])("refuses %s with %j", (method, input, field, message) => {
    const error = refusal(method, input)
    expect([error._tag, error.field, error.message]).toEqual(["InvalidRequest", field, message])
  })

  it("names the nearest command for an unknown type, and all of them for a missing one", () => {
    expect(refusal("dispatch", { ...fork, type: "thread.frok" }).message).toMatch(/Did you mean "thread.fork"\?$/)
    expect(refusal("dispatch", {}).message).toMatch(/^Missing "type": expected one of "thread.create", /)
  })

  it("does not echo a huge value or a huge name", () => {
    const huge = "!".repeat(1_000_000)
    const value = refusal("dispatch", { ...send, attachments: [{ name: "a", mimeType: "image/png", data: huge }] })
    expect(value.field).toBe("attachments[0].data")
    expect(value.message).toMatch(/expected base64.*got a string of 1000000 characters\.$/)
    expect(JSON.stringify(refusal("dispatch", { ...send, [huge]: 1 })).length).toBeLessThan(400)
  })

  it("gives a short refusal for any JSON in place of a command's type", () => {
    FastCheck.assert(
      FastCheck.property(FastCheck.jsonValue(), (type) => refusal("dispatch", { ...send, type }).message.length < 400),
      { examples: [[{ toString: 1 }], [["message.dispatch"]]] },
    )
  })
})

describe("suggestName", () => {
  it.each([
    ["claude", 'Did you mean "claude-agent"?'],
    ["CODEX", 'Did you mean "codex"?'],
    ["gemini", "Use one of: codex, claude-agent, echo."],
  ])("answers %s", (given, suggestion) => {
    expect(suggestName(given, ["codex", "claude-agent", "echo"])).toBe(suggestion)
  })

  const names = ["thread.create", "thread.archive", "thread.runs", "thread.get", "shell.get", "run.interrupt"]

  it.each([
    ["thread.craete", "thread.create"],
    ["threads.run", "thread.runs"],
    ["thraed.gte", "thread.get"],
    ["threadGet", "thread.get"],
    ["run.interupt", "run.interrupt"],
    ["interrupt", "run.interrupt"],
  ])("takes %s for %s", (given, meant) => {
    expect(suggestName(given, names)).toBe(`Did you mean "${meant}"?`)
  })

  it.each(["thread.delete", "thread.diff", "thread.unarchive", "thread.list", "thread", "get", ""])(
    "does not guess what %j meant",
    (given) => {
      expect(suggestName(given, names)).toMatch(/^Use one of: thread.create, /)
    },
  )
})
