import type { HeddleApi } from "@heddle/contracts"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dispatch } from "../connection/dispatch.ts"
import { Terminal } from "../terminal/Terminal.ts"

/**
 * Makes the first Ctrl-C interrupt a run, even one whose start is still on its way. The trap holds until
 * the engine has `heard`, since `npx` delivers each Ctrl-C twice. After that, another ends the command.
 */
export const interruptOnCtrlC = (api: HeddleApi, threadId: string, started: Effect.Effect<string>) =>
  Effect.gen(function* () {
    const { trap } = yield* Terminal
    const pressed = yield* Deferred.make<void>()
    const interrupt = started.pipe(
      Effect.flatMap((runId) => dispatch(api, { type: "run.interrupt", threadId, runId })),
      Effect.timeout("2 seconds"),
      // Only a failing connection or store gets here, and the run's frames will show that.
      Effect.ignore,
    )
    const watcher = yield* Effect.flatten(trap("SIGINT")).pipe(
      Effect.zipRight(Deferred.succeed(pressed, undefined)),
      Effect.zipRight(interrupt),
      Effect.scoped,
      Effect.forkScoped,
    )
    return { pressed: Deferred.await(pressed), heard: Fiber.join(watcher) }
  })
