import { InvalidContext, type ProviderError, ProviderFailed } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { contextWithinWindow, isRequestAlone, pruneIfWorthwhile, recoverFromOverflow } from "../compaction/automatic.ts"
import type { OpenRequest } from "../compaction/prompts.ts"
import type { Context } from "../context/build.ts"
import { opensTurn } from "../context/rows.ts"
import { alteredInToolLoop } from "../context/thinking.ts"
import type { AgentRun, Interrupted } from "./AgentRun.ts"
import { replyDespiteRefusals } from "./refusals.ts"
import type { Reply } from "./reply.ts"
import { answerCalls } from "./tools.ts"

/** Far above real work. It is there so that a model which never stops calling tools cannot hold a run for ever. */
export const MAX_REQUESTS_PER_TURN = 1000

/** How often in a row a server may pause a reply without calling a tool. */
const MAX_PAUSES = 10

const openRequestOf = (run: AgentRun): Effect.Effect<OpenRequest, ProviderError> =>
  Effect.flatMap(run.window, ({ rows }) => {
    const row = rows.findLast(opensTurn)
    return row?.item.type === "user_message" && row.prompt !== null
      ? Effect.succeed({ position: row.position, text: row.prompt.text, attachments: row.item.attachments })
      : Effect.dieMessage("The turn's message is not in the log")
  })

const checkThinking = (run: AgentRun): Effect.Effect<void, ProviderError> =>
  Effect.flatMap(run.window, ({ rows }) => {
    const altered = alteredInToolLoop(rows)
    if (altered === undefined) return Effect.void
    const message = `The request was not sent, because the thinking in item "${altered.item.id}" is not as the model gave it. The context is unchanged. Send a message to go on without that thinking.`
    return new InvalidContext({ message })
  })

/** Says why, when a turn ends on something other than an answer. */
const explainEnd = (run: AgentRun, { stop, unknownStop, saidNothing }: Reply): Effect.Effect<void, ProviderError> => {
  if (stop === "unknown" || stop === "paused") {
    const how =
      stop === "paused" ? `paused the reply ${MAX_PAUSES} times over` : `ended the reply with "${unknownStop}"`
    return new ProviderFailed({ message: `The server ${how}, so it may be incomplete. Send a message to go on.` })
  }
  if (stop === "max_tokens")
    return run.notice("max_tokens", "The reply reached the model's length limit. Ask it to go on.")
  if (stop === "refusal") return run.notice("refusal", "The model refused to go on with this request.")
  return saidNothing ? run.notice("empty_reply", "The model ended its turn without a reply.") : Effect.void
}

const truncationText = (tokens: number): string =>
  `The server counted only ${tokens} tokens of a far longer request, so it has cut the history and the model got less than the thread shows. Raise the server's window, and give it as the model's limit.context in the config.`

/** Null if the request was too large, and a compaction may help. */
const replyIfItFits = (
  run: AgentRun,
  context: Context,
  request: OpenRequest,
  resumes: boolean,
): Effect.Effect<Reply | null, ModelError | ProviderError | Interrupted> =>
  Effect.suspend(() => {
    const reserved = run.room?.reserve ?? 0
    const asking = replyDespiteRefusals(run, context, { request: request.position, resumes })
    return Effect.catchTag(asking, "ModelError", (error) => {
      if (error.kind !== "too_large") return error
      const { room } = run
      if (error.window === undefined || room === null) return Effect.succeed(null)
      // The room for the reply counts towards a minute's allowance, and may be all that was too large.
      const fitsNow =
        context.tokens + reserved > error.window && room.reserve < reserved && context.tokens < room.usable
      if (fitsNow && error.truncated !== true) return replyIfItFits(run, context, request, resumes)
      return isRequestAlone(context, request) ? error : Effect.as(run.notice("server_window", error.message), null)
    })
  })

/** Puts the messages that came meanwhile into the log, from which the next request is built. Says if there were any. */
const takeSteers = ({ channel }: AgentRun): Effect.Effect<boolean> =>
  Effect.gen(function* () {
    let any = false
    for (let steer = yield* channel.takeSteer; steer !== null; steer = yield* channel.takeSteer) {
      yield* steer.landed
      any = true
    }
    return any
  })

/** Asks the model, answers its calls and asks again, until it has no more. */
export const runTurn = (run: AgentRun): Effect.Effect<void, ModelError | ProviderError | Interrupted> =>
  Effect.gen(function* () {
    let request = yield* openRequestOf(run)
    yield* pruneIfWorthwhile(run)

    let refusals = 0
    let pauses = 0
    let isTruncated = false
    for (let requests = 0; requests < MAX_REQUESTS_PER_TURN; requests += 1) {
      yield* checkThinking(run)
      // A request that was refused as too large is not given more.
      if (refusals === 0 && (yield* takeSteers(run))) request = yield* openRequestOf(run)
      const context = yield* contextWithinWindow(run, request)
      const reply = yield* replyIfItFits(run, context, request, pauses > 0)
      if (reply !== null) yield* answerCalls(run, reply)
      if (reply?.truncatedTo !== undefined && !isTruncated) {
        isTruncated = true
        yield* run.notice("history_truncated", truncationText(reply.truncatedTo))
      }
      pauses = reply?.stop === "paused" && reply.calls.length === 0 ? pauses + 1 : 0
      const isPaused = pauses > 0 && pauses < MAX_PAUSES

      if (reply === null || reply.stop === "context_full") {
        refusals += 1
        yield* recoverFromOverflow(run, yield* run.context, request, refusals)
      } else if ((reply.calls.length === 0 && !isPaused) || reply.stop === "refusal" || reply.stop === "unknown") {
        return yield* explainEnd(run, reply)
      } else refusals = 0
    }
    const message = `The model was still calling tools after ${MAX_REQUESTS_PER_TURN} requests in one turn. Send a message to let it go on.`
    return yield* new ProviderFailed({ message })
  })
