import { describe, expect, it } from "@effect/vitest"
import { directedByPrompt, MINUTE_ALLOWANCE, OLLAMA_WINDOW, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { last, noticesOf, ofType, say } from "./world.ts"

const completed = { status: "completed" }
const words = (tokens: number): string => "word".repeat(tokens)

/** Its replies and summaries are short, however long the prompts. */
const script = (request) => ({ ...directedByPrompt(request), blocks: [say("ok")] })
const lengthOf = ({ body }): number => JSON.stringify(body).length / 4

describe("Ollama", () => {
  // The config claims the model's own window, which is not the one that Ollama gives it.
  const models = { qwen3: { limit: { context: 128_000 } } }
  const ollama = { on: "ollama", vendors: ["ollama"], model: "qwen3", models, script } as const

  it.scoped("is never sent more than its window, once it has answered", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(ollama)
      const thread = yield* heddle.thread([words(2000), words(2000), words(2000), words(2000)])
      expect(yield* thread.statuses).toEqual(Array(4).fill("completed"))
      expect(Math.max(...heddle.model.requests.map(lengthOf))).toBeLessThan(OLLAMA_WINDOW)
      expect(ofType(yield* thread.get, "compaction")).not.toEqual([])
      expect(yield* heddle.api["thread.context"]({ threadId: thread.id })).toMatchObject({ usable: 6144 })
    }),
  )

  it.scoped("has its reply to a history that it cut set aside, and gets a summary", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ ...ollama, on: "openai" })
      const thread = yield* heddle.thread([words(4000), words(4000)])
      const modelSelection = { instanceId: "ollama" }
      expect(yield* thread.send("next", { modelSelection })).toMatchObject(completed)

      const projection = yield* thread.get
      expect(ofType(projection, "assistant_message").slice(2)).toMatchObject([{ status: "failed" }, completed])
      expect(noticesOf(projection)).toEqual(["reply_cut_off", "server_window"])
      expect(lengthOf(last(heddle))).toBeLessThan(OLLAMA_WINDOW)
    }),
  )

  it.scoped("fails a first message that it cannot hold with the remedy, and takes the next", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(ollama)
      const thread = yield* heddle.thread([])
      expect((yield* thread.send(words(9000))).error).toEqual({
        _tag: "ContextWindowExceeded",
        message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
      })
      expect(yield* thread.send("next")).toMatchObject(completed)
    }),
  )

  it.scoped("is caught by its count where it does not report its window", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ ...ollama, on: "oldOllama", vendors: ["oldOllama"] })
      const thread = yield* heddle.thread([words(5000), "padding".padStart(60_000)])
      expect(noticesOf(yield* thread.get)).toEqual([])
      yield* thread.send(words(9000))
      expect(noticesOf(yield* thread.get)).toEqual(["history_truncated"])
    }),
  )
})

describe("a minute's allowance", () => {
  const metered = { on: "metered", vendors: ["metered"], model: "m", overflows: true, script } as const

  it.scoped("that only the room for the reply exceeds is met with less room", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ ...metered, models: { m: { limit: { context: 200_000 } } } })
      const thread = yield* heddle.thread(["alpha", "beta"])
      expect(yield* thread.statuses).toEqual(["completed", "completed"])
      expect(last(heddle).body.max_tokens).toBe(MINUTE_ALLOWANCE / 4)
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )

  it.scoped("that the history exceeds is met by a compaction, and never by waiting", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(metered)
      const thread = yield* heddle.thread([words(6000), words(6000)])
      expect(yield* thread.statuses).toEqual(["completed", "completed"])
      expect(noticesOf(yield* thread.get)).toEqual(["server_window"])
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )

  it.scoped("that the first message exceeds fails the run at once", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(metered)
      const thread = yield* heddle.thread([])
      expect((yield* thread.send(words(13_000))).error.message).toContain("waiting would not help")
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )
})
