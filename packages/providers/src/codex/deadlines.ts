import type { JsonObject } from "@heddle/contracts"
import * as Predicate from "effect/Predicate"

/** Requests that wait for no model, no MCP server and no person. */
const PROMPT_REQUESTS: ReadonlySet<unknown> = new Set([
  "initialize",
  "account/read",
  "model/list",
  "modelProvider/list",
])
const ANSWER_MS = 60_000
/** Codex gives a thread ten seconds to shut down, and after that never reports it closed. */
const UNLOAD_MS = 12_000

const closingOf = ({ params }: JsonObject): string =>
  `closing ${Predicate.hasProperty(params, "threadId") ? params.threadId : ""}`

export interface Deadlines {
  readonly sent: (frame: JsonObject) => void
  readonly received: (frame: JsonObject) => void
  readonly clear: () => void
}

/**
 * Bounds, in real time, the waits that the driver cannot leave to the engine: starting, probing and
 * unloading a thread. `onMissed` is told what Codex failed to do.
 */
export const watchDeadlines = (onMissed: (duty: string) => void): Deadlines => {
  const timers = new Map<unknown, NodeJS.Timeout>()
  const meet = (key: unknown): void => {
    clearTimeout(timers.get(key))
    timers.delete(key)
  }
  const expect = (key: unknown, duty: string, ms: number): void => {
    meet(key)
    timers.set(key, setTimeout(onMissed, ms, `${duty} within ${ms / 1000} seconds`))
  }
  const unloads = new Map<unknown, string>()

  return {
    sent: (frame) => {
      if (PROMPT_REQUESTS.has(frame.method)) expect(frame.id, `answer ${frame.method}`, ANSWER_MS)
      if (frame.method !== "thread/unsubscribe") return
      unloads.set(frame.id, closingOf(frame))
      expect(closingOf(frame), "stop a thread", UNLOAD_MS)
    },
    received: (frame) => {
      if (frame.method === "thread/closed") meet(closingOf(frame))
      if (frame.method !== undefined) return
      meet(frame.id)
      const willClose = Predicate.hasProperty(frame.result, "status") && frame.result.status === "unsubscribed"
      if (!willClose) meet(unloads.get(frame.id))
      unloads.delete(frame.id)
    },
    clear: () => {
      for (const key of timers.keys()) meet(key)
    },
  }
}
