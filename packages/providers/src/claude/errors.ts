import {
  ContextWindowExceeded,
  ModelNotUsable,
  PromptBlocked,
  type ProviderError,
  ProviderFailed,
  ProviderNotLoggedIn,
  ProviderRateLimited,
} from "@heddle/core"

export const LOGIN_REMEDY = "Run `claude auth login`, or set ANTHROPIC_API_KEY in this provider's environment."

/** `code` is the SDK's name for the failure. A failed compaction has none, only the API's words. */
export const classifyFailure = (code: string | null, text: string, resetsAt?: Date): ProviderError => {
  const matches = (codes: ReadonlyArray<string>, words: RegExp): boolean =>
    code === null ? words.test(text) : codes.includes(code)

  if (matches(["prompt_too_long", "blocking_limit", "rapid_refill_breaker"], /too long/i)) {
    return new ContextWindowExceeded({
      message: `The conversation does not fit the model's context window (${text}). Roll back to an earlier run, or choose a model with a larger window.`,
    })
  }
  if (
    matches(
      ["authentication_failed", "oauth_org_not_allowed", "cloud_credential_error"],
      /\b401\b|not logged in|api key/i,
    )
  ) {
    return new ProviderNotLoggedIn({ message: `Claude Code has no valid login (${text}). ${LOGIN_REMEDY}` })
  }
  if (matches(["rate_limit"], /\b429\b|rate limit|usage limit/i)) {
    return new ProviderRateLimited({
      message: `Claude Code hit a rate limit (${text}). Wait for it to reset, then try again.`,
      resetsAt,
    })
  }
  if (matches(["billing_error"], /credit balance/i)) {
    return new ProviderRateLimited({
      message: `Claude Code's account has no credit left (${text}). Add some, then try again.`,
    })
  }
  if (matches(["model_not_found"], /issue with the selected model/i)) {
    return new ModelNotUsable({
      message: `Claude Code cannot use this model (${text}). Choose another for this thread.`,
    })
  }
  return new ProviderFailed({ message: `Claude Code failed (${text}). Try again once that is fixed.` })
}

/** The model's safeguards stopped every reply. */
export const refusalOf = (unanswered: "prompt" | "results", text: string): ProviderError =>
  unanswered === "prompt"
    ? new PromptBlocked({ message: `The model refused this message, and no model will be given it again. ${text}` })
    : new ProviderFailed({ message: `The model refused to go on from its last calls, which are withdrawn. ${text}` })
