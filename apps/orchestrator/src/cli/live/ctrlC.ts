import type { HeddleApi } from "@heddle/contracts"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dispatch } from "../connection/dispatch.ts"
import { Terminal } from "../terminal/Terminal.ts"

/** Interrupts a run, even one whose start is still on its way. */
export const interruptRun = (api: HeddleApi, threadId: string, started: Effect.Effect<string>, pauseQueue?: boolean) =>
  started.pipe(
    Effect.flatMap((runId) => {
      const cancel = dispatch(api, { type: "run.interrupt", threadId, runId, pauseQueue })
      // A steer that the agent has been sent goes only along with the run that it was sent into.
      return Effect.catchTag(cancel, "TooLateToCancel", () =>
        Effect.zipRight(dispatch(api, { type: "run.interrupt", threadId, pauseQueue }), cancel),
      )
    }),
    Effect.timeout("2 seconds"),
    // The steer is in its run, the run has ended, or the connection or the store is failing. The frames will show which.
    Effect.ignore,
  )

/**
 * Makes the first Ctrl-C run `interrupt`. The trap holds until the engine has `heard`, since `npx`
 * delivers each Ctrl-C twice. After that, another ends the command.
 */
export const onCtrlC = (interrupt: Effect.Effect<unknown>) =>
  Effect.gen(function* () {
    const { trap } = yield* Terminal
    const pressed = yield* Deferred.make<void>()
    const watcher = yield* Effect.flatten(trap("SIGINT")).pipe(
      Effect.zipRight(Deferred.succeed(pressed, undefined)),
      Effect.zipRight(interrupt),
      Effect.scoped,
      Effect.forkScoped,
    )
    return { pressed: Deferred.await(pressed), wasPressed: Deferred.isDone(pressed), heard: Fiber.join(watcher) }
  })
