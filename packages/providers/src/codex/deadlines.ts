import type { JsonObject } from "@heddle/contracts"
import { ProviderStalled } from "@heddle/core"
import * as Predicate from "effect/Predicate"
import type { Wire } from "../stdio.ts"

/** A turn and a compaction are answered as they begin, so no request waits for a model or a person. */
const ANSWER_MS = 60_000
/** Loading a thread may wait for its MCP servers. */
const LOADS: ReadonlySet<unknown> = new Set(["thread/start", "thread/resume", "thread/fork"])
const LOAD_MS = 300_000
/** Codex gives a thread ten seconds to shut down, and after that never reports it closed. */
export const UNLOAD_MS = 12_000

/** The code of the error that stands in for an answer that never came. Codex's own codes are negative. */
export const UNANSWERED = 408

const closingOf = ({ params }: JsonObject): string =>
  `closing ${Predicate.hasProperty(params, "threadId") ? params.threadId : ""}`

const missed = (duty: string, ms: number): string => `Codex did not ${duty} within ${ms / 1000} seconds`

/** Bounds, in real time, the wait for each answer and for a thread to unload. Codex drops a frame that it cannot parse. */
export const watchDeadlines = ({ expect, meet, deliver, giveUp }: Wire) => {
  const unloads = new Map<unknown, string>()

  return {
    sent: (frame: JsonObject): void => {
      const { id, method } = frame
      if (id === undefined || method === undefined) return
      const ms = LOADS.has(method) ? LOAD_MS : ANSWER_MS
      // One lost request is no reason to end other threads, so an error takes the place of its answer.
      const error = { code: UNANSWERED, message: missed(`answer ${method}`, ms) }
      expect(id, ms, () => deliver({ id, error }))
      if (method !== "thread/unsubscribe") return
      unloads.set(id, closingOf(frame))
      // If the thread does not stop, only ending the process can end its work.
      const message = `${missed("stop a thread", UNLOAD_MS)}, so it was ended. Send the message again to start a new process.`
      expect(closingOf(frame), UNLOAD_MS, () => giveUp(new ProviderStalled({ message })))
    },
    received: (frame: JsonObject): void => {
      if (frame.method === "thread/closed") meet(closingOf(frame))
      if (frame.method !== undefined) return
      meet(frame.id)
      const willClose = Predicate.hasProperty(frame.result, "status") && frame.result.status === "unsubscribed"
      if (!willClose) meet(unloads.get(frame.id))
      unloads.delete(frame.id)
    },
  }
}
