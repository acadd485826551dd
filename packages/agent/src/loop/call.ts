import { CHARACTERS_PER_TOKEN, InvalidContext, type ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import type { Charge, Message, ModelError, ModelEvent, ModelRequest, ModelResponse, OnModelEvent } from "../api/port.ts"
import type { Target } from "../context/build.ts"
import { pairingFault } from "../context/pairing.ts"
import { sum, tokensOfPart } from "../context/tokens.ts"
import type { AgentRun } from "./AgentRun.ts"
import { bill, billUncounted, checkBudget } from "./billing.ts"

const FIRST_DELAY_MS = 500
const LONGEST_BACKOFF_MS = 8_000
/** However long the server asks for. */
export const LONGEST_WAIT_MS = 60_000

/** Takes a reply as it streams. */
export interface ReplySink {
  /** Gives what is left to do, if anything. It also shows that the run is alive. */
  readonly delta: (event: Extract<ModelEvent, { readonly type: "delta" }>) => Effect.Effect<void> | undefined
  /** The attempt has failed, and what it streamed is no part of the history. */
  readonly discard: (error: ModelError) => Effect.Effect<void>
}

const nowhere = ({ channel }: AgentRun): ReplySink => ({ delta: () => channel.heartbeat, discard: () => Effect.void })

export const requestOf = (
  { model, effort, room }: AgentRun,
  target: Target,
  messages: ReadonlyArray<Message>,
): ModelRequest => ({
  model,
  effort,
  messages,
  system: target.system,
  tools: target.tools,
  maxOutputTokens: room?.reserve ?? null,
})

/** Whatever the attempt was billed is recorded, also if it fails or is cut off. */
const attempt = (run: AgentRun, request: ModelRequest, sink: ReplySink): Effect.Effect<ModelResponse, ModelError> =>
  Effect.suspend(() => {
    let charges: ReadonlyArray<Charge> = []
    let streamed = 0
    const onEvent: OnModelEvent = (event) => {
      if (event.type === "charges") {
        charges = event.charges
        return run.channel.heartbeat
      }
      streamed += event.text.length
      return sink.delta(event)
    }
    return Effect.onExit(run.options.api.send(request, onEvent), (exit) => {
      if (charges.some(({ usage }) => usage.total > 0))
        return Effect.forEach(charges, (charge) => bill(run, request, charge))
      if (exit._tag === "Success")
        return billUncounted(run, request, exit.value.model, sum(exit.value.parts.map(tokensOfPart)))
      return streamed === 0 ? Effect.void : billUncounted(run, request, request.model, streamed / CHARACTERS_PER_TOKEN)
    })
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
  sink: ReplySink = nowhere(run),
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
      const { window } = Either.merge(result)
      if (window !== undefined) run.options.serverWindows.set(request.model, window)
      if (result._tag === "Right") return result.right

      const error = result.left
      yield* sink.discard(error)
      if (!error.retryable || retries >= run.options.maxRetries) return yield* error
      const delayMs = yield* delayAfter(error, retries)
      yield* run.channel.activity({ status: "retrying", message: error.message, attempt: retries + 1, delayMs })
      yield* Effect.sleep(delayMs)
    }
  })
