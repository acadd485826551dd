import { nextUuid, type ProviderError, type RunChannel, type Steer } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { type Inbound, refusalIn } from "./frames.ts"
import type { Link } from "./link.ts"
import { needsVerbatim, promptContent } from "./prompts.ts"
import type { Progress } from "./translate.ts"

export interface Steering {
  /** Before a frame's items are reported: settles a steer that Claude Code has taken up. True if a hook blocked it. */
  readonly settle: (frame: Inbound) => Effect.Effect<boolean>
  /** Takes note of a frame, once its items are reported. */
  readonly follow: (progress: Progress, frame: Inbound) => Effect.Effect<Progress>
  /** Sends no more, and says whether Claude Code still has a steer, which it would make a turn of its own. */
  readonly stop: Effect.Effect<boolean>
}

/**
 * Claude Code adds a waiting message to the results of a round of tool calls. So a steer is sent only
 * while a call is open, and one a round, since it may reorder several. Those left over run next.
 */
export const steerTurn = (link: Link, run: RunChannel): Effect.Effect<Steering, never, Scope.Scope> =>
  Effect.gen(function* () {
    const ready = yield* Effect.makeLatch(false)
    let sent: { readonly uuid: string; readonly steer: Steer } | null = null

    /** Whether a hook has blocked it shows only in the next frame that says anything. */
    let takenUp: Steer | null = null

    const passOn: Effect.Effect<void, ProviderError> = Effect.gen(function* () {
      yield* run.steerWaits
      yield* ready.await
      const steer = yield* run.takeSteer
      if (steer === null) return
      const content = yield* promptContent(steer.prompt)
      const uuid = yield* nextUuid
      sent = { uuid, steer }
      yield* ready.close
      yield* link.send({ type: "steer", uuid, content, verbatim: needsVerbatim(content) })
    })
    // A message that Claude cannot read fails a run of its own, with the reason.
    const sender = yield* Effect.forkScoped(Effect.ignore(Effect.forever(passOn)))

    const settle: Steering["settle"] = (frame) =>
      Effect.suspend(() => {
        const steer = takenUp
        if (steer === null || frame.type === "working") return Effect.succeed(false)
        takenUp = null
        const refusal = refusalIn(frame)
        return refusal === null ? Effect.as(steer.landed, false) : Effect.as(steer.blocked(refusal.reason ?? ""), true)
      })

    const follow: Steering["follow"] = (progress, frame) =>
      Effect.gen(function* () {
        const callIsOpen = progress.calls.length > 0
        if (frame.type === "command_lifecycle" && frame.command_uuid === sent?.uuid) {
          const { steer } = sent
          // Withdrawn after the last result, it may be in the history all the same.
          if (frame.state === "started" || callIsOpen) sent = null
          if (frame.state !== "started") return progress
          takenUp = steer
          // No message before this one is the end of the run any more.
          return { ...progress, lastUuid: null }
        }
        yield* callIsOpen && sent === null ? ready.open : ready.close
        return progress
      })

    return { settle, follow, stop: Effect.map(Fiber.interrupt(sender), () => sent !== null) }
  })
