import { getHeapStatistics } from "node:v8"
import { DEFAULT_CAPACITY, type LimitReached, limitReached } from "@heddle/contracts"

/** Smaller requests are not counted, so that uploads keep out no read, interrupt or ordinary message. */
const SMALL_BYTES = 16 * 1024

/** A request is in memory several times over: as bytes, as text, parsed, and on its way to the store. */
const HEAP_SHARE = 16

/** One request's share of the memory for requests. */
export interface Claim {
  /** Says how large the request is known to be by now. It gives the refusal if there is no room for that. */
  readonly raise: (bytes: number) => LimitReached | undefined
  readonly release: () => void
}

/** The memory for requests. Each call opens a claim on it. */
export type Room = () => Claim

const fittingTheHeap = (): number =>
  Math.min(DEFAULT_CAPACITY.openRequestBytes, Math.floor(getHeapStatistics().heap_size_limit / HEAP_SHARE))

export const makeRoom = (limit = fittingTheHeap()): Room => {
  let taken = 0
  return () => {
    let own = 0
    return {
      raise: (bytes) => {
        if (bytes <= Math.max(own, SMALL_BYTES)) return undefined
        const others = taken - own
        // One that is alone is let in, or it would be refused for ever.
        if (others > 0 && others + bytes > limit)
          return limitReached("openRequestBytes", limit, "Wait for other large requests to be answered")
        own = bytes
        taken = others + own
        return undefined
      },
      release: () => {
        taken -= own
        own = 0
      },
    }
  }
}
