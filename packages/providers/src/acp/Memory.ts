import type { ProviderStatus } from "@heddle/core"
import type { RefusedImages } from "./images.ts"

/** A tip matters only while a fork that the engine has planned is being made, so old ones can go. */
const MAX_TIPS = 10_000

/** What a provider has learned from its sessions. An agent tells these things only inside one. */
export class Memory {
  models: ProviderStatus["models"] = []
  /** By the model that a thread names, where null is the agent's default. */
  readonly windows = new Map<string | null, number>()
  /** Why the agent cannot compact, once that is known. */
  noCompaction: string | null = null
  readonly #refusedImages = new Map<string | null, RefusedImages>()
  readonly #tips = new Map<string, number>()

  /** Called before a run sends anything to the session. */
  beginRun(sessionId: string, ordinal: number): void {
    this.#tips.delete(sessionId)
    this.#tips.set(sessionId, ordinal)
    const [oldest] = this.#tips.keys()
    if (this.#tips.size > MAX_TIPS && oldest !== undefined) this.#tips.delete(oldest)
  }

  imagesRefusedBy(model: string | null): RefusedImages {
    const refused = this.#refusedImages.get(model) ?? new Set()
    this.#refusedImages.set(model, refused)
    return refused
  }

  movedPast(sessionId: string, runs: number): boolean {
    return (this.#tips.get(sessionId) ?? runs) > runs
  }
}
