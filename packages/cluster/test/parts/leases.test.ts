import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/TestClock"
import { refreshWithinLease } from "../../src/runners/leases.ts"

it.effect("keeps the shards through failed renewals only while the next could still be in time", () =>
  Effect.gen(function* () {
    const renew = (answer) =>
      Effect.gen(function* () {
        answers.push(answer)
        const renewing = yield* Effect.fork(Effect.orElseSucceed(refresh("address", ["one", "two"]), () => "failed"))
        yield* TestClock.adjust("2 seconds")
        return yield* Fiber.join(renewing)
      })
    const answers = []
    const refresh = refreshWithinLease(() => answers.pop())
    const down = Effect.fail("down")

    expect(yield* renew(down)).toBe("failed")
    expect(yield* renew(Effect.succeed(["one"]))).toEqual(["one"])
    expect(yield* renew(Effect.never)).toEqual(["one", "two"])
    expect(yield* renew(down)).toEqual(["one", "two"])
    expect(yield* renew(down)).toBe("failed")
  }),
)
