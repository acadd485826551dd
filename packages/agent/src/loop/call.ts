import { tokenUsage } from "@heddle/contracts"
import { BudgetExceeded, budgetSpent, InvalidContext, type ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Charge, Message, ModelError, ModelEvent, ModelRequest, ModelResponse } from "../api/port.ts"
import { pairingFault } from "../context/pairing.ts"
import type { AgentRun } from "./AgentRun.ts"

const FIRST_DELAY_MS = 500
const LONGEST_BACKOFF_MS = 8_000
/** However long the server asks for. */
export const LONGEST_WAIT_MS = 60_000

/** Takes a reply as it streams. */
export interface ReplySink {
  readonly delta: (event: Extract<ModelEvent, { readonly type: "delta" }>) => Effect.Effect<void>
  /** The attempt has failed, and what it streamed is no part of the history. */
  readonly discard: Effect.Effect<void>
}

const nowhere: ReplySink = { delta: () => Effect.void, discard: Effect.void }

export const requestOf = (
  { model, effort, target, room }: AgentRun,
  messages: ReadonlyArray<Message>,
): ModelRequest => ({
  model,
  effort,
  messages,
  system: target.system,
  tools: target.tools,
  maxOutputTokens: room?.reserve ?? null,
})

const checkBudget = ({ channel, options, model }: AgentRun): Effect.Effect<void, ProviderError> =>
  Effect.flatMap(channel.budget, (budget) => {
    if (budget === null) return Effect.void
    if (budget.exhausted) return budgetSpent(budget.usd)
    if (options.catalogue.costOf({ model, usage: tokenUsage({}), cacheWrite1h: 0 }, model) !== null) return Effect.void
    const message = `The thread has a budget, which cannot be kept because model "${model}" has no price. Give it one in the config, or clear budgetUsd.`
    return new BudgetExceeded({ message })
  })

const bill = ({ channel, options }: AgentRun, charge: Charge, requested: string): Effect.Effect<void> => {
  const picoUsd = options.catalogue.costOf(charge, requested)
  return channel.usage({
    model: charge.model,
    usage: charge.usage,
    cost: picoUsd === null ? undefined : { picoUsd, estimated: false },
  })
}

/** Whatever the attempt was billed is recorded, also if it fails or is cut off. */
const attempt = (run: AgentRun, request: ModelRequest, sink: ReplySink): Effect.Effect<ModelResponse, ModelError> =>
  Effect.suspend(() => {
    let charges: ReadonlyArray<Charge> = []
    const onEvent = (event: ModelEvent): Effect.Effect<void> => {
      if (event.type === "delta") return Effect.zipRight(run.channel.heartbeat, sink.delta(event))
      charges = event.charges
      return run.channel.heartbeat
    }
    const billAll = Effect.suspend(() => Effect.forEach(charges, (charge) => bill(run, charge, request.model)))
    return Effect.ensuring(run.options.api.send(request, onEvent), billAll)
  })

const delayAfter = (error: ModelError, retries: number): Effect.Effect<number> =>
  error.retryAfterMs === null
    ? Effect.map(Random.nextRange(0.75, 1), (jitter) =>
        Math.round(Math.min(FIRST_DELAY_MS * 2 ** retries, LONGEST_BACKOFF_MS) * jitter),
      )
    : Effect.succeed(Math.round(Math.min(error.retryAfterMs, LONGEST_WAIT_MS)))

/** The one way to the model: every request is checked, kept within the budget, retried and billed here. */
export const callModel = (
  run: AgentRun,
  request: ModelRequest,
  sink: ReplySink = nowhere,
): Effect.Effect<ModelResponse, ModelError | ProviderError> =>
  Effect.gen(function* () {
    const fault = pairingFault(request.messages)
    if (fault !== null) {
      return yield* new InvalidContext({
        message: `The request was not sent, because ${fault}. Roll back to an earlier run.`,
      })
    }
    for (let retries = 0; ; retries += 1) {
      yield* checkBudget(run)
      const result = yield* Effect.either(attempt(run, request, sink))
      if (result._tag === "Right") return result.right

      const error = result.left
      yield* sink.discard
      if (!error.retryable || retries >= run.options.maxRetries) return yield* error
      const delayMs = yield* delayAfter(error, retries)
      yield* run.channel.activity({ status: "retrying", message: error.message, attempt: retries + 1, delayMs })
      yield* Effect.sleep(delayMs)
    }
  })
