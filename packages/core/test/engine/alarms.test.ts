import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as TestClock from "effect/TestClock"
import { startAlarms, steadyMs } from "../../src/engine/runs/alarms.ts"

it.scoped("an alarm rings on time, though the time of day is set back", () =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    let setBack = 0
    const stepping = {
      sleep: (duration) => clock.sleep(duration),
      unsafeCurrentTimeNanos: () => clock.unsafeCurrentTimeNanos(),
      unsafeCurrentTimeMillis: () => clock.unsafeCurrentTimeMillis() - setBack,
    }
    const due = new Map([["save", steadyMs(stepping) + 1000]])
    const ring = (key: string) => Effect.sync(() => due.delete(key))
    const watch = yield* Effect.withClock(startAlarms(due, ring), stepping)
    setBack = 3_600_000
    watch()

    yield* TestClock.adjust(999)
    expect(due.size).toBe(1)
    yield* TestClock.adjust(1)
    expect(due.size).toBe(0)
  }),
)
