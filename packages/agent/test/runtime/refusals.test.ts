import { describe, expect, it } from "@effect/vitest"
import { FLAGGED, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { call, fullAccess, image, last, noticesOf, ofType, on, say, toolOutputs } from "./world.ts"

const completed = { status: "completed" }

const png = (name: string, width: number) => {
  const bytes = Buffer.from(image.data, "base64")
  bytes.writeUInt32BE(width, 16)
  return { ...image, name, data: bytes.toString("base64") }
}

describe("an image", () => {
  it.scoped("that is too large gives way to a note, for that model alone, also after a restart and in a fork", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ rejections: ["image"] })
      const thread = yield* heddle.thread([])
      const attachments = [png("tall.png", 9000), ...Array.from({ length: 6 }, () => image)]
      expect(yield* thread.send("look", { attachments })).toMatchObject(completed)
      const { turnItems } = yield* thread.get
      expect(turnItems.map(({ type }) => type)).toEqual(["user_message", "notice", "assistant_message"])
      expect(turnItems[1]).toMatchObject({
        code: "image_refused",
        text: expect.stringMatching(/tall.png.*8000 pixels/),
      })

      yield* heddle.steps({ type: "restart" })
      const fork = yield* thread.fork()
      yield* fork.send("next")
      expect(last(heddle).imageCount).toBe(6)
      expect(last(heddle).messages[1].text).toContain("An image was left out")
      expect(heddle.model.rejected).toHaveLength(1)

      yield* fork.send("next", on("responses"))
      expect(last(heddle).imageCount).toBe(7)
    }),
  )

  it.scoped("beyond the twentieth takes the place of the oldest", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "bedrock", rejections: ["image"] })
      const thread = yield* heddle.thread([])
      const screenshots = (from: number, length: number) =>
        Array.from({ length }, (_, at) => png(`${from + at}.png`, 2500))
      yield* thread.send("!think first", { attachments: screenshots(1, 20) })
      expect(yield* thread.send("more", { attachments: screenshots(21, 2) })).toMatchObject(completed)
      expect(last(heddle).imageCount).toBe(20)
      expect(ofType(yield* thread.get, "notice")).toMatchObject([
        { text: expect.stringContaining("images 1.png, 2.png.") },
      ])
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )

  it.scoped("does not stop a switch to a model that reads none", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ vendors: ["deepseek"], rejections: ["image"] })
      const thread = yield* heddle.thread([])
      yield* thread.send("look", { attachments: [image, image] })
      expect(yield* thread.send("next", on("deepseek", "m"))).toMatchObject(completed)
      expect(yield* thread.send("next")).toMatchObject(completed)
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )

  it.scoped("is found among others when the server does not say what it refuses", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "terse", vendors: ["terse"], rejections: ["image"] })
      const thread = yield* heddle.thread([])
      const heavy = { ...image, name: "heavy.png", data: image.data.replace(/=+$/, "").padEnd(2000, "A") }
      expect(yield* thread.send("look", { attachments: [image, heavy, image] })).toMatchObject(completed)
      expect(last(heddle).imageCount).toBe(2)
      expect(ofType(yield* thread.get, "notice")).toMatchObject([{ text: expect.stringContaining("image heavy.png.") }])
    }),
  )

  it.scoped("is not given up for a refusal that has another cause", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "openrouter", vendors: ["openrouter"], rejections: ["flagged"] })
      const thread = yield* heddle.thread([])
      yield* thread.send("look", { attachments: [image] })
      expect(yield* thread.send(FLAGGED)).toMatchObject({ status: "failed" })
      expect(yield* thread.send("next")).toMatchObject(completed)
      expect(last(heddle).imageCount).toBe(1)
    }),
  )
})

describe("a tool's schema", () => {
  const branches = ["path", "url"].map((key) => ({ properties: { [key]: { type: "string" } }, required: [key] }))
  const tools = ["anyOf", "oneOf", "allOf"].map((keyword) => ({
    name: keyword,
    description: "Opens something.",
    inputSchema: { type: "object", [keyword]: branches },
    readOnly: true,
    execute: ({ url }) => `opened ${url}`,
  }))

  it.scoped.each(["direct", "openai", "responses"])(
    "that %s refuses becomes a note, and the tool still works",
    (server) =>
      Effect.gen(function* () {
        const heddle = yield* withBuiltInAgent({ on: server, tools, rejections: ["tool_schema"] })
        heddle.replies({ blocks: [call("anyOf", { url: "u" })] })
        const thread = yield* heddle.thread(["alpha", "beta"])
        expect(toolOutputs(last(heddle))).toEqual(["opened u"])
        expect(JSON.stringify(last(heddle).body.tools)).toMatch(/must fit this JSON Schema.*required/)
        expect(noticesOf(yield* thread.get)).toEqual(["tool_schema_refused"])
        expect(heddle.model.rejected).toHaveLength(1)
      }),
  )

  it.scoped.each([
    { why: "in any form", others: [{ ...tools[0], name: "last", inputSchema: { properties: { $top: {} } } }] },
    {
      why: "as one too many",
      others: [...Array(122).keys(), "last"].map((name) => ({ ...tools[0], name: `${name}`, inputSchema: {} })),
    },
  ])("that is refused $why takes its tool with it, and the model is told", ({ others }) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({
        on: "terse",
        vendors: ["terse"],
        tools: others,
        rejections: ["tool_schema"],
      })
      const thread = yield* heddle.thread(["alpha"])
      expect(last(heddle).body.tools).toHaveLength(6 + others.length - 1)
      expect(last(heddle).system).toContain("The tool last cannot be offered")
      expect(noticesOf(yield* thread.get)).toEqual(["tool_refused"])
    }),
  )

  it.scoped("and an image that are refused together are both mended", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ tools, rejections: ["tool_schema", "image"] })
      const thread = yield* heddle.thread([])
      expect(yield* thread.send("look", { attachments: [png("tall.png", 9000)] })).toMatchObject(completed)
      expect(noticesOf(yield* thread.get)).toEqual(["tool_schema_refused", "image_refused"])
    }),
  )
})

describe("a model that takes no tools and no system prompt", () => {
  it.scoped("answers without them, and is told of earlier calls in words", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({
        vendors: ["gemma"],
        rejections: ["tool_schema", "role_order", "unsupported_field"],
      })
      heddle.replies({ blocks: [call("shell", { command: "echo $((6 * 7))" })] })
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      expect(yield* thread.send("beta", on("gemma", "m"))).toMatchObject(completed)
      expect(JSON.stringify(last(heddle).body.messages)).toMatch(/no tools.*alpha.*shell.*tool result\] 42.*beta/)

      // They are offered again, since the server may have been restarted with them.
      expect(yield* thread.send("gamma")).toMatchObject(completed)
      expect(noticesOf(yield* thread.get)).toEqual(["tools_unsupported", "tools_unsupported"])
    }),
  )
})

describe("moderation", () => {
  const moderated = { on: "openrouter", vendors: ["openrouter"], model: "m", rejections: ["flagged"] } as const

  it.scoped("fails the run of a flagged message with its reason, and no later one", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(moderated)
      const thread = yield* heddle.thread(["alpha"])
      const { error } = yield* thread.send(FLAGGED)
      expect(error).toEqual({ _tag: "ProviderFailed", message: expect.stringMatching(/refused the content.*violence/) })
      // The second request is the message alone, which shows that the history is not at fault.
      expect(heddle.model.rejected).toHaveLength(2)

      expect(yield* thread.send("beta")).toMatchObject(completed)
      expect(last(heddle).history.prompts).toEqual(["alpha", expect.stringContaining("left out"), "beta"])
      expect(noticesOf(yield* thread.get)).toEqual(["content_refused"])
    }),
  )

  it.scoped("of old messages and replies, as after a change of server, leaves out only those", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ ...moderated, on: "openai" })
      heddle.replies(...["a", "b", "c", FLAGGED, "e"].map((text) => ({ blocks: [say(text)] })))
      const thread = yield* heddle.thread(["alpha", FLAGGED, "gamma", "delta", "epsilon"])
      expect(yield* thread.send("zeta", on("openrouter", "m"))).toMatchObject(completed)
      const sent = JSON.stringify(last(heddle).body.messages)
      expect(sent).toMatch(/alpha.*"a".*left out.*"b".*gamma.*"c".*delta.*left out.*epsilon.*"e".*zeta/)

      const refused = heddle.model.rejected.length
      expect(yield* thread.send("eta")).toMatchObject(completed)
      expect(heddle.model.rejected).toHaveLength(refused)
      expect(noticesOf(yield* thread.get)).toEqual(["content_refused"])
    }),
  )

  it.scoped("of a summary lets the thread go on without it", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(moderated)
      const thread = yield* heddle.thread(["alpha", "beta"])
      heddle.replies({ blocks: [say(FLAGGED)] })
      yield* thread.compact
      expect(yield* thread.send("gamma")).toMatchObject(completed)
      expect(ofType(yield* thread.get, "notice")).toMatchObject([{ text: expect.stringContaining("the summary") }])
    }),
  )

  it.scoped("does not stop a compaction", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(moderated)
      const thread = yield* heddle.thread(["alpha"])
      for (const text of [FLAGGED, `${FLAGGED} again`]) yield* thread.send(text)
      expect(yield* thread.compact).toMatchObject(completed)
      expect(JSON.stringify(last(heddle).body.messages)).toMatch(/alpha.*left out/)
    }),
  )

  it.scoped("of a tool's output lets the turn go on without it", () =>
    Effect.gen(function* () {
      const tools = [{ name: "fetch", description: "", inputSchema: { type: "object" }, execute: () => FLAGGED }]
      const heddle = yield* withBuiltInAgent({ ...moderated, tools })
      heddle.replies({ blocks: [call("fetch", {})] })
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      expect(yield* thread.statuses).toEqual(["completed"])
      expect(toolOutputs(last(heddle))).toEqual([expect.stringContaining("left out")])
    }),
  )
})

describe("a reply that has no normal end", () => {
  const paused = { blocks: [say("So far.")], stop: "paused" } as const

  it.scoped("goes on after a pause, but not for ever", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ rejections: ["role_order"] })
      heddle.replies(paused, { blocks: [say("The rest.")] })
      const thread = yield* heddle.thread(["alpha"])
      expect(ofType(yield* thread.get, "assistant_message").map(({ text }) => text)).toEqual(["So far.", "The rest."])
      // It is first sent back as it is, which the scripted Claude takes for a prefill.
      expect(heddle.model.rejected[0].request.body.messages.at(-1).role).toBe("assistant")

      heddle.replies(...Array.from({ length: 10 }, () => paused))
      expect((yield* thread.send("beta")).error.message).toContain("paused the reply 10 times")
    }),
  )

  it.scoped.each(["direct", "openai", "responses"])("fails the run on %s with the reason, and runs no call", (server) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: server })
      const thread = yield* heddle.thread([], fullAccess)
      heddle.replies({ blocks: [say("Half"), call("shell", { command: "echo ran" })], stop: "unknown" })
      expect((yield* thread.send("alpha")).error.message).toContain('"something_new"')
      expect(yield* thread.send("beta")).toMatchObject(completed)
      expect(toolOutputs(last(heddle))).toEqual([expect.stringContaining("Not run")])
    }),
  )
})
