import type { AccountInfo } from "@anthropic-ai/claude-agent-sdk"

/** In the order in which Claude Code prefers them. */
const payerOf = (account: AccountInfo): string | undefined => {
  const { apiProvider = "firstParty", tokenSource, apiKeySource = "none", subscriptionType = "Claude" } = account
  if (apiProvider !== "firstParty") return `your ${apiProvider} account`
  if (tokenSource === "ANTHROPIC_AUTH_TOKEN") return "the token in ANTHROPIC_AUTH_TOKEN"
  if (apiKeySource !== "none") return `the API key from ${apiKeySource}, by the token`
  return tokenSource === "none" ? undefined : `your ${subscriptionType} login`
}

export const accountOf = (account: AccountInfo): { readonly loggedIn: boolean; readonly billing?: string } => {
  const billing = payerOf(account)
  return billing === undefined ? { loggedIn: false } : { loggedIn: true, billing }
}
