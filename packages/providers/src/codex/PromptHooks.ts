import type { HookRun } from "./frames.ts"

/** Follows the user's `UserPromptSubmit` hooks. For each message Codex starts them all, and then reports their ends. */
export class PromptHooks {
  #running = 0
  #reasons: Array<string> | null = null

  /** Once the last of a message's hooks has ended: why it was blocked. Otherwise null. */
  blockedBy({ eventName, executionMode, status, entries = [] }: HookRun, hasStarted: boolean): string | null {
    if (eventName !== "userPromptSubmit" || executionMode === "async") return null
    this.#running += hasStarted ? 1 : -1
    if (status === "blocked" || status === "stopped") {
      const said = entries.filter(({ kind }) => kind === "feedback" || kind === "stop").map(({ text }) => text)
      this.#reasons = [...(this.#reasons ?? []), ...said]
    }
    if (this.#running > 0 || this.#reasons === null) return null
    const reason = this.#reasons.join("\n")
    this.#reasons = null
    return reason
  }
}
