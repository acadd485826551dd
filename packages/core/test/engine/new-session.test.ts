import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { ProviderFailed } from "../../src/provider/errors.ts"
import { startWorld, transfersOf } from "./world.ts"

const error = new ProviderFailed({ message: "The image is refused." })
const refused = Effect.succeed({ outcome: "failed", position: null, error, needsNewSession: true } as const)

describe("a run whose driver needs a new session", () => {
  it.scoped("goes on in one that is told the history, and the next run goes on there", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.played("alpha")
      yield* (yield* heddle.begin(thread, "beta")).end(refused)
      const again = yield* heddle.puppet.nextTurn
      expect(again).toMatchObject({ prompt: { text: "beta" }, history: ["alpha"] })
      yield* Effect.zipRight(again.complete, thread.idle)

      expect((yield* heddle.play(thread, "gamma")).history).toEqual(["alpha", "beta"])
      expect(heddle.puppet.opened).toEqual(["new", "new"])
      expect(heddle.puppet.openSessions()).toBe(1)
      const view = yield* thread.get
      expect(view.runs.map(({ outcome }) => outcome)).toEqual(["completed", "completed", "completed"])
      expect(transfersOf(view)).toEqual(["recovery: portable_context"])
    }),
  )

  it.scoped("fails with the driver's error if no new session helps", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread()
      yield* thread.post("alpha")
      for (let session = 0; session < 4; session++) yield* (yield* heddle.puppet.nextTurn).end(refused)
      expect(yield* heddle.rowAtRest(thread.id)).toMatchObject({ lastRun: { error: { message: error.message } } })
    }),
  )
})
