import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { withBuiltInAgent } from "@heddle/testkit"
import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import { ANTHROPIC, blocksIn, call, fullAccess, last, ofType, on, say } from "./world.ts"

const think = (text: string) => ({ type: "reasoning", text }) as const
const thinkingIn = (request) => blocksIn(request, "thinking", "redacted_thinking")

it.scoped.each(ANTHROPIC)(
  "replays thinking verbatim in a tool loop, after a restart, and on other models and transports, from %s",
  (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: transport })
      heddle.replies({
        blocks: [think(""), { type: "redacted_reasoning" }, think("hmm"), call("shell", { command: "true" })],
      })
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      const received = thinkingIn(last(heddle))
      expect(received).toMatchObject([{ thinking: "" }, { type: "redacted_thinking" }, { thinking: "hmm" }])

      yield* heddle.steps({ type: "restart" })
      for (const selection of [
        on(transport),
        on(transport, "claude-opus-5-5"),
        ...ANTHROPIC.map((other) => on(other)),
      ]) {
        expect((yield* thread.send("next", selection)).status).toBe("completed")
        expect(thinkingIn(last(heddle))).toEqual(received)
      }

      yield* thread.send("next", on("openai"))
      expect(JSON.stringify(last(heddle).body)).not.toMatch(/hmm|signature/)
      yield* thread.send("next", on(transport))
      expect(thinkingIn(last(heddle))).toEqual(received)
    }),
)

// Bedrock has no `drop_block`, so there the scripted model rejects any block whose prefix has changed.
it.scoped("leaves thinking out whole from a kept tail, and after the instructions change", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "bedrock" })
    const thread = yield* heddle.thread(["!think one", "!think two"])
    const sent = () => thinkingIn(last(heddle)).map(({ thinking }) => thinking)
    yield* thread.compact
    yield* thread.send("!think three")
    expect(last(heddle).history.messages.map(({ text }) => text)).toEqual([
      "!think two",
      "re: !think two",
      "!think three",
    ])
    expect(sent()).toEqual([])
    yield* thread.send("!think four")
    expect(sent()).toEqual(["three"])

    yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, instructions: "Be brief." })
    yield* thread.send("!think five")
    yield* thread.send("six")
    expect(sent()).toEqual(["five"])
  }),
)

it.scoped("refuses altered thinking in the tool loop before sending, and does not clear the context", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    const thread = yield* heddle.thread(["alpha"])
    heddle.replies({ blocks: [think("original"), say("Let me see."), call("shell", { command: "true" })] })
    yield* thread.post("beta")
    yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 2, status: "waiting" })
    const file = new Sqlite(join(heddle.data, "heddle.db"))
    file.exec("UPDATE contents SET body = replace(body, 'original', 'tampered')")
    file.close()
    yield* thread.respond("accept")

    const projection = yield* thread.idle
    expect(projection.runs[1].error).toEqual({
      _tag: "InvalidContext",
      message: expect.stringContaining(ofType(projection, "reasoning")[0].id),
    })
    expect(heddle.model.requests).toHaveLength(2)

    yield* thread.send("gamma")
    expect(last(heddle).messages.map(({ text }) => text)).toEqual([
      "alpha",
      "re: alpha",
      "beta",
      "Let me see.",
      expect.any(String),
      "gamma",
    ])
    expect(thinkingIn(last(heddle))).toEqual([])
  }),
)
