import {
  ContextWindowExceeded,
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
  const remedy = code === "model_not_found" ? "Choose another model for this thread." : "Try again once that is fixed."
  return new ProviderFailed({ message: `Claude Code failed (${text}). ${remedy}` })
}
