import { type TokenUsage, tokenUsage } from "@heddle/contracts"
import { AGENT_PROMPT_TOKENS } from "@heddle/core"

/** Follows the size of a conversation, to estimate a request that is cut off before its server has counted it. */
export class NextRequest {
  #tokens: number
  #cached = 0

  constructor(tokens = AGENT_PROMPT_TOKENS) {
    this.#tokens = tokens
  }

  get tokens(): number {
    return this.#tokens
  }

  /** The next request holds this one and its reply. If this one read from a cache, the next is taken to do so too. */
  follows({ total, output, cacheRead }: TokenUsage): void {
    this.#tokens = total
    this.#cached = cacheRead > 0 ? total - output : 0
  }

  add(tokens: number): void {
    this.#tokens += tokens
  }

  estimate(output: number): TokenUsage {
    return tokenUsage({ input: this.#tokens - this.#cached, cacheRead: this.#cached, output })
  }
}
