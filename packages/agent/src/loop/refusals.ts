import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { buildContext, type Context } from "../context/build.ts"
import type { AgentRun } from "./AgentRun.ts"
import { type Remedy, remediesFor } from "./remedies.ts"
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

  /** Gives the refusal in place of a reply, unless the reply had begun. */
  const ask = (context: Context, left: ReadonlyArray<Trial>) => {
    const onTaken = Effect.suspend(() => {
      if (isTaken) return Effect.void
      isTaken = true
      return Effect.forEach(left, ({ code, text, cause, omission }) =>
        run.add({
          type: "notice",
          code,
          text: `${text} ${cause.message}`,
          native: { refusedBy: run.target.recipient, ...omission },
        }),
      )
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
      for (const remedy of remedies) {
        if (trials++ >= MOST_TRIALS) break
        const more = [...left, { ...remedy, cause }]
        const omissions = more.map(({ omission }) => omission)
        const smaller = buildContext(window.rows, run.target, omissions)
        const answer = yield* ask(smaller, more)
        if (isReply(answer)) return answer
        // Another complaint means that this one was met, and that there is a second thing to leave out.
        if (gistOf(answer) !== gistOf(cause)) return yield* mend(smaller, more, answer)
      }
      return yield* cause
    })

  return Effect.flatMap(ask(whole, []), (answer) =>
    isReply(answer) ? Effect.succeed(answer) : mend(whole, [], answer),
  )
}

const isReply = (answer: Reply | ModelError): answer is Reply => "calls" in answer
