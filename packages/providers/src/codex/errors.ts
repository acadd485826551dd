import {
  ContextWindowExceeded,
  ModelNotUsable,
  type ProviderError,
  ProviderFailed,
  ProviderNotLoggedIn,
  ProviderRateLimited,
} from "@heddle/core"
import type { TurnError } from "./frames.ts"

export const NOT_LOGGED_IN = { reason: "Codex is not logged in.", remedy: "Run `codex login`." }

const LIMIT_CODE = /^(rate|usage|\w+Spend)LimitExceeded$/
/** What a ChatGPT login is told of a model that it does not have. It comes with no code. */
const NOT_IN_PLAN = /model is not supported when using Codex/

/** Why a turn failed, and what to do about it. */
export const turnFailure = (error: TurnError | undefined, resetsAt?: Date): ProviderError => {
  const info = error?.codexErrorInfo ?? "other"
  const code = typeof info === "string" ? info : ""
  const status = typeof info === "string" ? undefined : Object.values(info)[0]?.httpStatusCode
  const said = [error?.message ?? "it gave no reason", error?.additionalDetails].filter(Boolean).join(": ")

  if (code === "contextWindowExceeded") {
    return new ContextWindowExceeded({
      message:
        "The conversation no longer fits the model's context window. Send another message and Codex compacts it first, or roll back.",
    })
  }
  if (code === "modelNotFound" || NOT_IN_PLAN.test(said)) {
    return new ModelNotUsable({
      message: `Codex cannot use this model. Choose another for this thread. Codex said: ${said}`,
    })
  }
  if (code === "unauthorized" || status === 401 || said.startsWith("Missing environment variable")) {
    return new ProviderNotLoggedIn({
      message: `Codex has no valid login. Run \`codex login\`, or set the API key that its model provider names. Codex said: ${said}`,
    })
  }
  if (LIMIT_CODE.test(code) || status === 429) {
    return new ProviderRateLimited({
      message: `Codex has reached a rate or usage limit. Wait and send the message again, or choose another model or provider. Codex said: ${said}`,
      ...(code === "usageLimitExceeded" && { resetsAt }),
    })
  }
  return new ProviderFailed({ message: `Codex could not finish the turn. Try again. Codex said: ${said}` })
}
