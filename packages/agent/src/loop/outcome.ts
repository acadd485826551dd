import {
  ContextWindowExceeded,
  type ProviderError,
  ProviderFailed,
  ProviderNotLoggedIn,
  ProviderRateLimited,
  type RunResult,
} from "@heddle/core"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import type { Interrupted } from "./AgentRun.ts"

/** The log is the native history, so however a run ends, it holds what the thread shows. */
const position = "log"

const errorClasses = {
  unauthorized: ProviderNotLoggedIn,
  rate_limited: ProviderRateLimited,
  too_large: ContextWindowExceeded,
  unavailable: ProviderFailed,
  rejected: ProviderFailed,
} as const

const errorOf = ({ kind, message, retryAfterMs }: ModelError, now: number): ProviderError =>
  kind === "rate_limited" && retryAfterMs !== null
    ? new ProviderRateLimited({ message, resetsAt: new Date(now + retryAfterMs) })
    : new errorClasses[kind]({ message })

export const resultOf = (
  work: Effect.Effect<unknown, ModelError | ProviderError | Interrupted>,
): Effect.Effect<RunResult> =>
  Effect.matchEffect(work, {
    onSuccess: () => Effect.succeed<RunResult>({ outcome: "completed", position }),
    onFailure: (failure) =>
      Effect.map(Clock.currentTimeMillis, (now): RunResult => {
        if (failure._tag === "Interrupted") return { outcome: "interrupted", position }
        return { outcome: "failed", position, error: failure._tag === "ModelError" ? errorOf(failure, now) : failure }
      }),
  })
