import { addTokenUsage, type TokenUsage, tokenUsage } from "@heddle/contracts"
import { estimateTokens } from "@heddle/core"
import { NextRequest } from "../../NextRequest.ts"
import { tokensIn } from "../usage.ts"
import { isPrompt, type Message, takesSummary, usageOf, wordsOf } from "./messages.ts"

/** About the size of a request that does not hold the conversation, such as the router's. */
export const SMALL_REQUEST = tokenUsage({ input: 1000 })

/** It summarises the older seven tenths of the history, and then sends them again to have the summary checked. */
const SUMMARY = { share: 0.7, requests: 2 }

const WEB_TOOLS: ReadonlySet<string> = new Set(["google_web_search", "web_fetch"])

/** Estimates, from the messages of a session file, the requests that the file does not count. */
export class Estimates {
  next = new NextRequest()
  /** The model of the newest reply. */
  model: string | null = null
  readonly #seen = new Set<string>()
  #previous = ""
  #isRouted = true
  #pending = tokenUsage({})

  /** Gives the side requests that led to this message, once a reply has named a model to price them by. */
  take(message: Message): TokenUsage | null {
    const { id, type, content, model, tokens, toolCalls = [] } = message
    if (takesSummary(message)) this.#summarised(estimateTokens(this.#previous))
    this.#previous = wordsOf(message)
    this.#isRouted &&= !isPrompt(message)
    if (type === "user" && this.#isNew(id)) this.next.add(estimateTokens(JSON.stringify(content)))
    for (const call of toolCalls) {
      if (!WEB_TOOLS.has(call.name) || call.result === undefined || !this.#isNew(call.id)) continue
      this.#spend({ ...SMALL_REQUEST, output: estimateTokens(JSON.stringify(call.result)) })
    }
    if (tokens === undefined) return null
    if (this.#isNew(id)) this.next.follows(tokensIn(usageOf(tokens)))
    if (!this.#isRouted) this.#spend(SMALL_REQUEST)
    const spent = this.#pending
    this.model = model ?? this.model
    this.#isRouted = true
    this.#pending = tokenUsage({})
    return spent.total > 0 ? spent : null
  }

  #summarised(summaryTokens: number): void {
    const input = Math.ceil(this.next.tokens * SUMMARY.share)
    this.#spend({ input: input * SUMMARY.requests, output: summaryTokens * SUMMARY.requests })
    this.next = new NextRequest()
    this.next.add(summaryTokens)
  }

  #spend({ input, output }: Pick<TokenUsage, "input" | "output">): void {
    this.#pending = addTokenUsage(this.#pending, tokenUsage({ input, output }))
  }

  /** A message is written again whenever one of its calls changes. */
  #isNew(id: string): boolean {
    return !this.#seen.has(id) && this.#seen.add(id).size > 0
  }
}
