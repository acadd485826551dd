import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as Schedule from "effect/Schedule"
import { resetTimeOf } from "../../domain/runs/queue.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { Owners } from "../../thread/Owners.ts"
import { type JoinServices, joinOutsideTurns } from "../outside/join.ts"

/** A timer stands still while the machine sleeps, so the clock is read again this often. */
const LONGEST_SLEEP_MS = 60_000

const resumeAt = (threadId: string, time: number): Effect.Effect<void, never, JoinServices> =>
  Effect.gen(function* () {
    for (let now = yield* Clock.currentTimeMillis; now < time; now = yield* Clock.currentTimeMillis) {
      yield* Effect.sleep(Math.min(time - now, LONGEST_SLEEP_MS))
    }
    const { record } = yield* Owners
    // Its commit sets the timer anew, which must not leave it half done.
    yield* Effect.uninterruptible(joinOutsideTurns(threadId)).pipe(
      Effect.zipRight(record(threadId, { type: "time_passed", now: time })),
      Effect.tapError(({ message }) => Effect.logError("A paused queue could not be resumed", message)),
      Effect.retry(Schedule.spaced("1 second")),
      Effect.ignore,
    )
  })

/** One timer for each thread whose queue waits for a limit to reset. */
export const makeResetTimers = Effect.gen(function* () {
  const timers = yield* FiberMap.make<string>()
  const run = yield* FiberMap.runtime(timers)<JoinServices>()
  return {
    /** Sets the thread's timer by its state, or drops it. */
    set: (thread: ThreadState): void => {
      const time = resetTimeOf(thread)
      if (time === null && !FiberMap.unsafeHas(timers, thread.id)) return
      run(thread.id, time === null ? Effect.void : Effect.interruptible(resumeAt(thread.id, time)))
    },
    drop: (threadId: string): Effect.Effect<void> => FiberMap.remove(timers, threadId),
    dropAll: FiberMap.clear(timers),
  }
})
