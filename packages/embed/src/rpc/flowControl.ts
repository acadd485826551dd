import * as Effect from "effect/Effect"
import type { TakeFrames } from "./gateway.ts"
import { type Delta, isDelta } from "./methods.ts"

/**
 * Sends one stream's frames in chunks, of which at most one is unacknowledged.
 *
 * The RPC server can do this too, but it wakes two fibers for each `Ack`, and there is an `Ack` for every delta. Here
 * a stream goes on without waiting after a short delta, so the `Ack` wakes nothing.
 */
export interface FlowControl {
  readonly send: TakeFrames
  readonly acknowledge: () => void
  /** Sends the text that still waits, for a stream that has ended. */
  readonly flush: () => void
}

/** With more text waiting, the stream stops. Its backlog knows what to do with a client that no longer reads. */
const MOST_WAITING_CHARACTERS = 16_384

export const makeFlowControl = (sendChunk: (frames: ReadonlyArray<unknown>) => void): FlowControl => {
  const acknowledged = Effect.unsafeMakeLatch(true)
  let isAcknowledged = true
  /** The deltas that came since the last chunk was sent, joined. */
  let waiting: Delta | null = null

  const write = (frames: ReadonlyArray<unknown>): void => {
    sendChunk(waiting === null ? frames : [waiting, ...frames])
    waiting = null
    isAcknowledged = false
    acknowledged.unsafeClose()
  }

  const flush = (): void => {
    if (waiting !== null) write([])
  }

  /** Gives false if the frames are anything but a delta that has room to wait. */
  const join = (frames: ReadonlyArray<unknown>): boolean => {
    const delta = frames[0]
    if (frames.length > 1 || !isDelta(delta) || (waiting !== null && waiting.itemId !== delta.itemId)) return false
    const joined = waiting === null ? delta : { ...waiting, text: waiting.text + delta.text }
    if (joined.text.length > MOST_WAITING_CHARACTERS) return false
    waiting = joined
    return true
  }

  return {
    flush,
    send: (frames) => {
      if (!join(frames)) {
        return acknowledged.whenOpen(
          Effect.zipRight(
            Effect.sync(() => write(frames)),
            acknowledged.await,
          ),
        )
      }
      if (isAcknowledged) flush()
      return Effect.void
    },
    acknowledge: () => {
      try {
        if (waiting !== null) return flush()
      } catch {
        // The text keeps its place. The stream's next frame meets the broken transport, and fails the stream.
      }
      isAcknowledged = true
      acknowledged.unsafeOpen()
    },
  }
}
