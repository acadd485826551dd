import {
  ContextWindowExceeded,
  type ProviderError,
  ProviderFailed,
  ProviderNotLoggedIn,
  ProviderRateLimited,
  type RunResult,
} from "@heddle/core"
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

export const resultOf = (
  work: Effect.Effect<unknown, ModelError | ProviderError | Interrupted>,
): Effect.Effect<RunResult> =>
  Effect.match(work, {
    onSuccess: (): RunResult => ({ outcome: "completed", position }),
    onFailure: (failure): RunResult => {
      if (failure._tag === "Interrupted") return { outcome: "interrupted", position }
      const error =
        failure._tag === "ModelError" ? new errorClasses[failure.kind]({ message: failure.message }) : failure
      return { outcome: "failed", position, error }
    },
  })
