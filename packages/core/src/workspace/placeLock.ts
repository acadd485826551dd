import * as Effect from "effect/Effect"
import { type Place, related } from "./place.ts"

export type PlaceLock = (place: Place) => <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

interface Ticket {
  readonly place: Place
  readonly done: Effect.Latch
}

/** Work in a folder waits for the earlier work in it, inside it and around it, and for no other. */
export const makePlaceLock = (): PlaceLock => {
  const tickets = new Set<Ticket>()

  const join = (place: Place) => {
    const ahead = [...tickets].filter((earlier) => related(earlier.place, place))
    const ticket = { place, done: Effect.unsafeMakeLatch(false) }
    tickets.add(ticket)
    return { ticket, turn: Effect.forEach(ahead, ({ done }) => done.await, { discard: true }) }
  }
  const leave = (ticket: Ticket): void => {
    tickets.delete(ticket)
    ticket.done.unsafeOpen()
  }

  return (place) => (effect) =>
    Effect.acquireUseRelease(
      Effect.sync(() => join(place)),
      ({ turn }) => Effect.zipRight(turn, effect),
      ({ ticket }) => Effect.sync(() => leave(ticket)),
    )
}
