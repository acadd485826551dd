import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import type { CustomTool } from "../../src/tools/port.ts"
import { workspace } from "./workspace.ts"

const tool = (name: string, execute: CustomTool["execute"] = () => "done"): CustomTool => ({
  name,
  description: "A tool",
  inputSchema: { type: "object" },
  execute,
})

it("describes its tools in few tokens, the same for every workspace", () => {
  const { specs } = workspace().toolbox
  expect(specs).toEqual(workspace().toolbox.specs)
  expect(JSON.stringify(specs).length / 4).toBeLessThan(900)
  expect(specs[0]?.inputSchema).toEqual({
    type: "object",
    required: ["path"],
    properties: {
      path: { type: "string", minLength: 1 },
      offset: { type: "integer", minimum: 1 },
      limit: { type: "integer", minimum: 1 },
    },
    additionalProperties: false,
  })
})

it.each([
  ["Read", {}, 'There is no tool named "Read". Did you mean "read"?'],
  ["constructor", {}, "Use one of: read, write, edit, search, shell, skill."],
  ["read", '{"path": "a', 'must be one complete JSON object. Call again. It was: {"path": "a'],
  ["read", "", 'Missing "path": expected a string.'],
  ["read", { path: "a", offset: "2" }, 'Invalid "offset": expected a number, got "2".'],
  ["read", { path: "a", offset: 0 }, 'Invalid "offset": expected a whole number from 1, got 0.'],
  ["read", { path: "a\0b" }, "null bytes"],
  ["edit", { path: "a", old_text: "a", newText: "b" }, 'Unknown field "old_text". Did you mean "oldText"?'],
])("tells the model what is wrong with %s %j", async (name, input, message) => {
  expect(await workspace().call(name, input)).toEqual({ status: "failed", output: expect.stringContaining(message) })
})

describe("a custom tool", () => {
  const run = (execute: CustomTool["execute"]) => workspace({}, { custom: [tool("mine", execute)] }).call("mine", {})

  it.each([
    [["shell"], "the name of a built-in tool"],
    [["mine", "mine"], "the name of another custom tool"],
    [["my tool"], "needs a name of"],
  ])("cannot be named %j, even in plan mode", (names, message) => {
    expect(() => workspace({}, { custom: names.map((name) => tool(name)), interactionMode: "plan" })).toThrow(message)
  })

  it("gets its thread, its folder and a copy of the input", async () => {
    const input = { list: [1] }
    const execute: CustomTool["execute"] = async ({ list }, { threadId, cwd }) => {
      if (Array.isArray(list)) list.push(2)
      return { list, threadId, cwd }
    }
    const { call, cwd } = workspace({}, { custom: [tool("mine", execute)] })
    expect(JSON.parse((await call("mine", input)).output)).toEqual({ list: [1, 2], threadId: "thread", cwd })
    expect(input).toEqual({ list: [1] })
  })

  it("gives a string as it is, and never nothing", async () => {
    expect(await run(() => 'say "hi"')).toEqual({ status: "completed", output: 'say "hi"' })
    expect(await run(() => undefined)).toEqual({ status: "completed", output: "[No output.]" })
  })

  it("reports what it throws", async () => {
    const throwing = (): never => {
      throw new Error("no quota")
    }
    expect(await run(throwing)).toEqual({ status: "failed", output: "mine failed: Error: no quota" })
    expect((await run(() => Promise.reject({ code: 7 }))).output).toBe('mine failed: {"code":7}')
  })

  it("loses only the parts of its result that are not JSON", async () => {
    const shared = { a: 1 }
    const result = {
      twice: [shared, shared],
      big: 2n ** 64n,
      bytes: Buffer.alloc(3),
      map: new Map([["k", new Set([1])]]),
      date: new Date(0),
      get cycle(): unknown {
        return [this]
      },
      get broken(): never {
        throw new Error("no")
      },
    }
    expect(JSON.parse((await run(() => result)).output)).toEqual({
      twice: [{ a: 1 }, { a: 1 }],
      big: "18446744073709551616",
      bytes: "[3 bytes]",
      map: [["k", [1]]],
      date: "1970-01-01T00:00:00.000Z",
      cycle: ["[circular]"],
      broken: "[unreadable]",
    })
  })

  it("is told of an interrupt, and cannot hold it up", async () => {
    const running = Effect.runSync(Deferred.make<AbortSignal>())
    const deaf = tool("mine", (_, { signal }) => {
      Deferred.unsafeDone(running, Effect.succeed(signal))
      return new Promise(() => {})
    })
    const { call } = workspace({}, { custom: [deaf] })
    expect((await call("mine", {}, { interrupted: Effect.asVoid(running) })).status).toBe("interrupted")
    expect(Effect.runSync(running).aborted).toBe(true)
  })
})
