import { CHARACTERS_PER_TOKEN, ContextWindowExceeded, type ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { type Context, tokensOfPrefix } from "../context/build.ts"
import type { AgentRun, Interrupted } from "../loop/AgentRun.ts"
import { compact } from "./compact.ts"
import { tailTokensOf } from "./cut.ts"
import { overflows } from "./overflow.ts"
import { continuation, type OpenRequest } from "./prompts.ts"
import { choosePruning } from "./prune.ts"
import { tooLargeToCompact } from "./summarise.ts"

type Failure = ProviderError | ModelError | Interrupted

/** The request itself may be what was too large, in a window smaller than any that is stated. */
const REFUSED_REQUEST_LENGTH = 8_000

/** Only at the start of a turn: within one, it would void the thinking of the tool loop in progress. */
export const pruneIfWorthwhile = (run: AgentRun): Effect.Effect<void, ProviderError> =>
  Effect.gen(function* () {
    const pruning = run.options.compaction.prune ? choosePruning((yield* run.window).rows) : null
    if (pruning === null) return
    const { outputs, tokens, prunedBefore } = pruning
    const text = `${outputs} old tool outputs, of about ${tokens} tokens, were removed from the model's context. The thread keeps them.`
    yield* run.add({ type: "notice", code: "pruned", text, native: { prunedBefore } })
  })

/** The model has not yet answered the user's message. */
const isAtRequest = ({ entries }: Context, request: OpenRequest): boolean =>
  entries.at(-1)?.position === request.position

/** The user's message can stay as it is, and what came before it be summarised. */
const hasEarlierContext = (context: Context, request: OpenRequest): boolean =>
  isAtRequest(context, request) && context.entries.length > 1

/** There is nothing before the user's message that a summary could replace. */
export const isRequestAlone = (context: Context, request: OpenRequest): boolean =>
  isAtRequest(context, request) && !hasEarlierContext(context, request)

/** Leaves the context ending in something for the model to answer: the user's message, or a synthetic one. */
const compactAndGoOn = (
  run: AgentRun,
  context: Context,
  request: OpenRequest,
  overflow: boolean,
): Effect.Effect<void, Failure> =>
  Effect.gen(function* () {
    const keepsRequest = hasEarlierContext(context, request)
    const bounds = { least: 1, most: context.entries.length - (keepsRequest ? 1 : 0) }
    const keptFrom = yield* compact(run, context, {
      trigger: "auto",
      overflow,
      strategy: "auto",
      instructions: null,
      bounds,
    })
    if (keepsRequest) return

    const tailLength = tailTokensOf(run.room) * CHARACTERS_PER_TOKEN
    const requestLength = overflow ? Math.min(tailLength, REFUSED_REQUEST_LENGTH) : tailLength
    const text = continuation(overflow, request.position < keptFrom ? request : null, requestLength)
    yield* run.add({ type: "user_message", text, inputIntent: "continuation", synthetic: true, attachments: [] })
  })

/** The provider's count for the reply to a synthetic prompt, if that is the newest: what a compaction really left. */
const countAfterContinuation = ({ entries }: Context): number => {
  const prompt = entries.at(-2)
  return prompt?.opensTurn === false && prompt.messages[0]?.role === "user" ? (entries.at(-1)?.contextTokens ?? 0) : 0
}

const prefixTooLarge = (): ContextWindowExceeded =>
  new ContextWindowExceeded({
    message:
      "The system prompt and tools alone fill the window, so the request is too large to compact. Shorten the thread's instructions, or choose a model with a larger window.",
  })

/** The context for the next request, compacted first if it has outgrown the window. */
export const contextWithinWindow = (run: AgentRun, request: OpenRequest): Effect.Effect<Context, Failure> =>
  Effect.gen(function* () {
    const isOver = ({ tokens }: Pick<Context, "tokens">): boolean =>
      overflows(tokens, run.room, run.options.compaction.auto)
    const context = yield* run.context
    // Where the user's message alone seems too large, the provider is the judge: the size is only an estimate.
    if (!isOver(context) || isRequestAlone(context, request)) return context

    if (isOver({ tokens: tokensOfPrefix(run.target) })) return yield* prefixTooLarge()
    if (isOver({ tokens: countAfterContinuation(context) })) return yield* tooLargeToCompact()

    yield* compactAndGoOn(run, context, request, false)
    const compacted = yield* run.context
    return isOver(compacted) && !isAtRequest(compacted, request) ? yield* tooLargeToCompact() : compacted
  })

/**
 * Makes room after the provider has refused a request as too large. The first refusal in a row can spare
 * the user's message, the second cannot, and there is no third try.
 */
export const recoverFromOverflow = (
  run: AgentRun,
  context: Context,
  request: OpenRequest,
  refusals: number,
): Effect.Effect<void, Failure> => {
  if (!run.options.compaction.auto) {
    const message =
      "The request is too large for the model, and automatic compaction is off. Compact the thread, or roll back."
    return new ContextWindowExceeded({ message })
  }
  if (refusals > 1 && !isAtRequest(context, request)) return tooLargeToCompact()
  return compactAndGoOn(run, context, request, true)
}
