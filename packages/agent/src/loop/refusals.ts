import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { buildContext, type Context } from "../context/build.ts"
import type { AgentRun } from "./AgentRun.ts"
import { findRefusedContent } from "./moderation.ts"
import { noticeOf, type Remedy, remediesFor } from "./remedies.ts"
import { nextReply, type Reply } from "./reply.ts"

type Asking = ReturnType<typeof nextReply>

/** A refused request is not billed, but it counts towards the account's rate limits. */
const MOST_TRIALS = 12

/** A remedy, and the refusal that it answers. */
interface Trial extends Remedy {
  readonly cause: ModelError
}

/** The words without the id that many servers give to each request. */
const gistOf = ({ refusal }: ModelError): string | undefined => refusal?.words.replace(/[\w-]{20,}/g, "")

/**
 * Asks for the next reply. If the server refuses the request, it is sent again with one suspect after another left
 * out. An omission enters the log only when the server has taken the request, so a wrong guess loses nothing.
 */
export const replyDespiteRefusals = (
  run: AgentRun,
  whole: Context,
  { request, resumes }: { readonly request: number; readonly resumes: boolean },
): Asking => {
  let isTaken = false
  let trials = 0
  let hasSearched = false

  /** Gives the refusal in place of a reply, unless the reply had begun. */
  const ask = (context: Context, left: ReadonlyArray<Trial>) => {
    const onTaken = Effect.suspend(() => {
      if (isTaken) return Effect.void
      isTaken = true
      return Effect.forEach(left, (trial) => run.add(noticeOf(trial, trial.cause, run.target.recipient)))
    })
    return Effect.catchTag(nextReply(run, context, { resumes, onTaken }), "ModelError", (error) =>
      error.refusal === undefined || isTaken ? error : Effect.succeed(error),
    )
  }

  const mend = (context: Context, left: ReadonlyArray<Trial>, cause: ModelError): Asking =>
    Effect.gen(function* () {
      const window = yield* run.window
      const { refusal } = cause
      const remedies = refusal ? remediesFor({ refusal, context, window, tools: run.target.tools, request }) : []
      /** Null if the server has the same complaint without it. */
      const tryWith = (remedy: Remedy) =>
        Effect.gen(function* () {
          const more = [...left, { ...remedy, cause }]
          const omissions = more.map(({ omission }) => omission)
          const smaller = buildContext(window.rows, run.target, omissions)
          const answer = yield* ask(smaller, more)
          if (isReply(answer)) return answer
          // Another complaint means that this one was met, and that there is a second thing to leave out.
          return gistOf(answer) === gistOf(cause) ? null : yield* mend(smaller, more, answer)
        })

      for (const remedy of remedies) {
        if (trials++ >= MOST_TRIALS) break
        const reply = yield* tryWith(remedy)
        if (reply !== null) return reply
      }
      if (refusal?.of === "content" && !hasSearched) {
        hasSearched = true
        const found = yield* run.unlessInterrupted(findRefusedContent(run, context, request))
        if (found !== null) return (yield* tryWith(found)) ?? (yield* cause)
      }
      return yield* cause
    })

  return Effect.flatMap(ask(whole, []), (answer) =>
    isReply(answer) ? Effect.succeed(answer) : mend(whole, [], answer),
  )
}

const isReply = (answer: Reply | ModelError): answer is Reply => "calls" in answer
