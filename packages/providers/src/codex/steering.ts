import type { RunChannel, Steer } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { CutOffRequests } from "./CutOffRequests.ts"
import { turnInput } from "./history.ts"
import type { RpcClient } from "./rpc.ts"

export interface Steering {
  /** Codex has put the oldest message that it was sent into the turn. */
  readonly landed: Effect.Effect<void>
  /** A hook has refused that message. */
  readonly blocked: Steer["blocked"]
  /** Whether Codex was sent a message that it has not shown, and so may hold unseen. */
  readonly inDoubt: () => boolean
}

/** Passes steers on to a turn, from when it is under way until Codex refuses one. Those left over run next. */
export const steerTurn = (
  rpc: RpcClient,
  threadId: string,
  underWay: Effect.Effect<string>,
  channel: RunChannel,
  cutOffs: CutOffRequests,
): Effect.Effect<Steering, never, Scope.Scope> =>
  Effect.gen(function* () {
    const sent: Array<Steer> = []
    const passOn = (expectedTurnId: string) =>
      Effect.flatMap(Effect.zipRight(channel.steerWaits, channel.takeSteer), (steer) => {
        if (steer === null) return Effect.void
        sent.push(steer)
        cutOffs.steering(steer.prompt)
        return rpc.call("turn/steer", { threadId, expectedTurnId, input: turnInput(steer.prompt) }, Schema.Unknown)
      })

    yield* underWay.pipe(
      Effect.flatMap((turnId) => Effect.forever(passOn(turnId))),
      Effect.catchTag("Rejected", () => Effect.sync(() => sent.pop())),
      // The run itself reports that the process has gone.
      Effect.ignore,
      Effect.interruptible,
      Effect.forkScoped,
    )
    return {
      landed: Effect.suspend(() => sent.shift()?.landed ?? Effect.void),
      blocked: (reason) => Effect.suspend(() => sent.shift()?.blocked(reason) ?? Effect.void),
      inDoubt: () => sent.length > 0,
    }
  })
