import { assert, it } from "@effect/vitest"
import type { JsonObject } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { claudeProvider } from "../../src/claude/index.ts"
import { fakeRun } from "./fakeRun.ts"

const says = (text: string) => ({
  type: "assistant",
  uuid: text,
  message: { model: "opus", content: [{ type: "text", text }] },
})
const started = (prompt: JsonObject) => ({ type: "command_lifecycle", state: "started", command_uuid: prompt.uuid })
const result = { type: "result", is_error: false }

/** One turn against an agent that answers its prompt with the given frames. */
const turnWith = (answer: (prompt: JsonObject) => ReadonlyArray<JsonObject>, stored = true) =>
  Effect.gen(function* () {
    const frames = yield* Queue.unbounded<JsonObject>()
    const sent: Array<JsonObject> = []
    const send = (frame: JsonObject) => {
      sent.push(frame)
      if (frame.type === "open") return frames.offer({ type: "opened", sessionId: "s" })
      if (frame.type === "confirm") return frames.offer({ type: "confirmed", stored })
      return frames.offerAll(frame.type === "prompt" ? answer(frame) : [])
    }
    const transport = { connect: Effect.succeed({ send, frames: Stream.fromQueue(frames) }) }
    const provider = yield* claudeProvider({ instanceId: "claude", transport })
    const session = yield* provider.open(
      { way: "new" },
      {
        cwd: "/",
        model: null,
        effort: null,
        instructions: null,
        runtimeMode: "full-access",
        interactionMode: "default",
      },
    )
    const { channel, seen } = fakeRun()
    const { position } = yield* session.turn({ text: "Hi", images: [] }, channel)
    return { position, sent, items: seen.items, alive: yield* session.alive }
  })

const mine = [{ type: "assistant_message", text: "mine", status: "completed" }] as const

it.scoped("passes over a sub-agent's messages and those of unknown types", () =>
  Effect.gen(function* () {
    const others = [{ ...says("theirs"), parent_tool_use_id: "t1" }, { type: "hologram" }]
    const turn = yield* turnWith((prompt) => [started(prompt), says("mine"), ...others, result])
    assert.deepInclude(turn, { items: [...mine], position: "mine", alive: true })
  }),
)

it.scoped("keeps a turn that nobody asked for out of the run, and gives up that history", () =>
  Effect.gen(function* () {
    const stray = [says("stray"), { type: "permission", id: "t1", toolName: "Bash", input: {} }, result]
    const turn = yield* turnWith((prompt) => [...stray, started(prompt), says("mine"), result])
    assert.deepInclude(turn, { items: [...mine], position: null, alive: false })
    assert.deepInclude(turn.sent.at(-1), { type: "deny", id: "t1" })
  }),
)

it.scoped("gives no position that has not reached the disk", () =>
  Effect.gen(function* () {
    const turn = yield* turnWith((prompt) => [started(prompt), says("mine"), result], false)
    assert.isNull(turn.position)
  }),
)
