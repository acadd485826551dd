import { setTimeout as sleep } from "node:timers/promises"
import type { HookCallback, Options } from "@anthropic-ai/claude-agent-sdk"
import { TRIAL_PASSED } from "../frames.ts"
import type { AgentMessage } from "../messages.ts"

/** Also the time in which the starts of the user's hooks are heard of. */
const POLL_MS = 50

/** Keeps a process from its model and from the disk, so that a prompt shows only what the user's hooks make of it. */
export class Trial {
  readonly #running = new Set<string>()
  #isOver = false

  /** The first hook to block a prompt gives the reason, so this one waits for the others. */
  readonly #blockLast: HookCallback = async () => {
    do await sleep(POLL_MS)
    while (this.#running.size > 0 && !this.#isOver)
    return { decision: "block", reason: TRIAL_PASSED }
  }

  readonly options: Options = {
    persistSession: false,
    strictMcpConfig: true,
    hooks: { UserPromptSubmit: [{ hooks: [this.#blockLast], timeout: 3600 }] },
  }

  observe(message: AgentMessage): void {
    if (!("hook_id" in message)) return
    if (message.subtype === "hook_started") this.#running.add(message.hook_id)
    else this.#running.delete(message.hook_id)
  }

  end(): void {
    this.#isOver = true
  }
}
