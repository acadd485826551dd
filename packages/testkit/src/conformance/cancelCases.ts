import * as Effect from "effect/Effect"
import { drain } from "../harness/steps.ts"
import type { Bench } from "./bench.ts"
import { callsNoTools, inCommand } from "./calls.ts"
import { type Case, type Check, demand, turn } from "./checks.ts"
import { marksIn, promptFor, replyTo } from "./model.ts"

/** Steers and cancels the steer. Whichever way that goes, the log and the model must agree with the answer. */
const steerAndCancel = (bench: Bench): Check =>
  Effect.gen(function* () {
    let isWithdrawn = true
    const thread = yield* inCommand(bench, (busy) =>
      Effect.gen(function* () {
        bench.tellModel({ say: replyTo("a") })
        const { runId } = yield* busy.post(promptFor("steer"), { dispatchMode: { type: "steer_active" } })
        // A driver that would send it on at once gets the time to.
        yield* drain
        yield* Effect.catchTag(
          bench.heddle.dispatch({ type: "run.interrupt", threadId: busy.id, runId }),
          "TooLateToCancel",
          () =>
            Effect.sync(() => {
              isWithdrawn = false
            }),
        )
      }),
    )
    const status = (yield* thread.idle).runs[1]?.status
    yield* turn(bench, thread, "b")
    const isGiven = bench.model.requests.some((request) => marksIn(request).includes(promptFor("steer")))
    yield* isWithdrawn
      ? demand(
          status === "cancelled" && !isGiven,
          `The cancel was acknowledged, but the steer is ${status}, or reached the model.`,
        )
      : demand(
          status !== "cancelled" && isGiven,
          "The cancel was refused as too late, but the model never got the steer.",
        )
  })

export const cancelCases: ReadonlyArray<Case> = [
  {
    name: "withdraws a steer that is cancelled during a command, or refuses the cancel",
    unless: (capabilities, subject) =>
      capabilities.steering ? callsNoTools(capabilities, subject) : 'The provider does not declare "steering".',
    check: steerAndCancel,
  },
]
