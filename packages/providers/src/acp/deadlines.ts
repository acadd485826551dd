import type { JsonObject } from "@heddle/contracts"
import { ProviderStalled } from "@heddle/core"
import type { Wire } from "../stdio.ts"

const HANDSHAKE_MS = 60_000
/** Opening a session may wait for its MCP servers. */
const ANSWER_MS = 300_000
const CANCEL_AGAIN_MS = 1_000

/** Bounds, in real time, the wait for each answer but a prompt's, which waits for a model or a person. */
export const watchDeadlines = ({ expect, meet, write, giveUp }: Wire) => {
  let uncancelledPrompt: unknown

  /** An agent drops a cancel that comes before it has begun the turn. */
  const repeatUntilAnswered = (promptId: unknown, cancel: JsonObject): void =>
    expect(promptId, CANCEL_AGAIN_MS, () => {
      write(cancel)
      repeatUntilAnswered(promptId, cancel)
    })

  return {
    sent: (frame: JsonObject): void => {
      const { id, method } = frame
      if (method === "session/prompt") {
        uncancelledPrompt = id
      } else if (method === "session/cancel" && uncancelledPrompt !== undefined) {
        repeatUntilAnswered(uncancelledPrompt, frame)
        uncancelledPrompt = undefined
      } else if (method !== undefined && id !== undefined) {
        const ms = method === "initialize" ? HANDSHAKE_MS : ANSWER_MS
        const message = `The agent did not answer ${method} within ${ms / 1000} seconds, so it was ended. Check that this provider's "command" and "args" start it in ACP mode.`
        expect(id, ms, () => giveUp(new ProviderStalled({ message })))
      }
    },
    received: ({ id, method }: JsonObject): void => {
      if (method !== undefined) return
      meet(id)
      if (id === uncancelledPrompt) uncancelledPrompt = undefined
    },
  }
}
