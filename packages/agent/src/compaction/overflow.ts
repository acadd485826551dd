import type { Limit } from "../pricing/port.ts"

const MAX_RESERVE = 32_000

export interface Room {
  /** The tokens that a request may hold. */
  readonly usable: number
  /** The tokens kept free for the reply. */
  readonly reserve: number
}

/** Null where the window is unknown. A small one gives up at most half, or it would always overflow. */
export const roomOf = (limit: Limit | null): Room | null => {
  if (limit === null || limit.context <= 0) return null
  const window = Math.min(limit.input || limit.context, limit.context)
  const reserve = Math.min(limit.output || MAX_RESERVE, MAX_RESERVE, Math.floor(window / 2))
  return { usable: window - reserve, reserve }
}

/** The room on a server that takes fewer tokens than the model could. There the reply gets at most a quarter. */
export const roomWithin = (limit: Limit | null, window: number | undefined): Room | null => {
  const own = roomOf(limit)
  if (window === undefined || (own !== null && own.usable + own.reserve <= window)) return own
  return roomOf({ context: window, output: Math.min(own?.reserve ?? window, Math.ceil(window / 4)) })
}

export const overflows = (tokens: number, room: Room | null, auto: boolean): boolean =>
  auto && room !== null && tokens >= room.usable
