import type { JsonObject } from "@heddle/contracts"

const QUIET_MS = 300

export interface ReplayGate {
  readonly sent: (frame: JsonObject) => void
  readonly received: (frame: JsonObject) => void
}

/**
 * An agent is to replay a session's history before it answers `session/load`, but some answer first. What came after
 * would pass for the next reply, so the answer is held back until the agent has been quiet for a moment.
 */
export const gateReplay = (deliver: (frame: JsonObject) => void): ReplayGate => {
  let loadId: unknown
  let answer: JsonObject | null = null
  let arrivals = 0

  const releaseIfQuiet = (before: number): void => {
    if (answer === null || arrivals !== before) return
    deliver(answer)
    answer = null
  }

  return {
    sent: ({ id, method }) => {
      if (method === "session/load") loadId = id
    },
    received: (frame) => {
      if (frame.method === undefined && "result" in frame && frame.id === loadId) answer = frame
      else deliver(frame)
      if (answer === null || (frame !== answer && frame.method !== "session/update")) return
      arrivals += 1
      const before = arrivals
      // A timer runs before the pipe is read, so after a stall of this process it would miss what is waiting there.
      setTimeout(() => setImmediate(releaseIfQuiet, before), QUIET_MS)
    },
  }
}
