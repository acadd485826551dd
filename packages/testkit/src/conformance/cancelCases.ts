import * as Effect from "effect/Effect"
import { awaitProjection, drain } from "../harness/steps.ts"
import type { Bench } from "./bench.ts"
import { callsNoTools, inCommand, type Unless } from "./calls.ts"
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

const cancelTakenSteer = (bench: Bench): Check =>
  Effect.gen(function* () {
    const { heddle } = bench
    const thread = yield* inCommand(bench, (busy) => {
      bench.tellModel({ say: replyTo("a"), hold: true })
      return busy.post(promptFor("steer"), { dispatchMode: { type: "steer_active" } })
    })
    const { runs } = yield* awaitProjection(heddle.api, thread.id, ({ runs }) => runs[1]?.status === "steered")
    const answer = yield* heddle.dispatch({ type: "run.interrupt", threadId: thread.id, runId: runs[1]?.id }).pipe(
      Effect.as("acknowledged"),
      Effect.catchTag("TooLateToCancel", () => Effect.succeed("refused")),
    )
    yield* demand(answer === "refused", "The cancel was acknowledged, though the turn had taken the steer in.")
    yield* thread.interrupt
    yield* thread.idle
  })

const takesNoSteers: Unless = (capabilities, subject) =>
  capabilities.steering ? callsNoTools(capabilities, subject) : 'The provider does not declare "steering".'

export const cancelCases: ReadonlyArray<Case> = [
  {
    name: "withdraws a steer that is cancelled during a command, or refuses the cancel",
    unless: takesNoSteers,
    check: steerAndCancel,
  },
  { name: "refuses to cancel a steer that the turn has taken in", unless: takesNoSteers, check: cancelTakenSteer },
]
