import { assert, it } from "@effect/vitest"
import { turnFailure } from "../../src/codex/errors.ts"

it.each([
  ["usageLimitExceeded", "You've hit your usage limit.", "ProviderRateLimited"],
  ["projectSpendLimitExceeded", "The project is over budget.", "ProviderRateLimited"],
  ["unauthorized", "Your token has expired.", "ProviderNotLoggedIn"],
  ["other", "Missing environment variable: `MY_KEY`.", "ProviderNotLoggedIn"],
  ["other", "The 'x' model is not supported when using Codex with a ChatGPT account.", "ModelNotUsable"],
  ["aCodeFromTheFuture", "Something new.", "ProviderFailed"],
])("tells what %s (%s) means, and keeps Codex's words", (codexErrorInfo, message, tag) => {
  const error = turnFailure({ message, codexErrorInfo })
  assert.strictEqual(error._tag, tag)
  assert.include(error.message, message)
})
