import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** The time for deadlines, which goes on evenly when the time of day is set. */
export const steadyMs = (clock: Clock.Clock): number => Math.round(Number(clock.unsafeCurrentTimeNanos()) / 1e6)

/**
 * Serves many deadlines with one fiber, where most are withdrawn before they are due. `due` holds their `steadyMs`, earliest
 * first, and `ring` must remove the one that it is given. The caller adds to the map, and then calls what this gives.
 */
export const startAlarms = <Key>(
  due: ReadonlyMap<Key, number>,
  ring: (key: Key) => Effect.Effect<unknown>,
): Effect.Effect<() => void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Clock.clockWith(Effect.succeed)
    const isSet = Effect.unsafeMakeLatch(false)
    const next = Effect.suspend(() => {
      const [earliest] = due
      if (earliest === undefined) return Effect.succeed(isSet.unsafeClose())
      const left = earliest[1] - steadyMs(clock)
      return left > 0 ? Effect.sleep(left) : ring(earliest[0])
    })
    yield* next.pipe(isSet.whenOpen, Effect.forever, Effect.interruptible, Effect.forkScoped)
    return () => isSet.unsafeOpen()
  })
