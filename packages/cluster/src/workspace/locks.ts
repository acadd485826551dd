/** Locks between runners on folders, and on the making of folders. They are advisory locks of one `LockSession`. */
import { setTimeout as sleep } from "node:timers/promises"
import { StorageFailed } from "@heddle/contracts"
import { type Locked, makePlaceLock, rootMessage } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { type Connections, openConnections } from "../postgres/Connections.ts"
import { type Lock, LockSession } from "./LockSession.ts"
import { keysAround } from "./placeKeys.ts"
import type { Occupant, OccupantRow } from "./records.ts"

/** A place while its lock is held. */
export interface Held {
  /** The runs at work in it, inside it and around it. */
  readonly occupants: ReadonlyArray<Occupant>
  /** The row is stored before the lock is freed, if the work succeeds. */
  readonly enter: (row: OccupantRow) => void
  readonly whileHeld: Locked
}

/** Keeps out those whose keys are the same, or a prefix, or begin with this one. `folder` is for messages. */
export type WithLock = <A, E, R>(
  place: { readonly folder: string; readonly key: string },
  work: (held: Held) => Effect.Effect<A, E, R>,
) => Effect.Effect<A, E | StorageFailed, R>

const LONGEST_POLL_MS = 50

/** A place's own lock, after a share of the lock of each place around it. */
const locksOf = (key: string): Array<Lock> =>
  [...keysAround(key), key].map((each) => ({ key: each, kind: each === key ? "exclusive" : "shared" }))

interface Taken {
  readonly session: LockSession
  readonly locks: Array<Lock>
  readonly occupants: ReadonlyArray<Occupant>
}

/**
 * Tries until it gets all the locks at once. Meanwhile it holds the gate of the first lock that it lacks. That keeps
 * other runners from taking the lock again, so a busy one cannot starve this one. Once told to stop, it gives only
 * what has to be freed.
 */
const take = async (session: LockSession, key: string, stop: { readonly asked: boolean }): Promise<Taken> => {
  const locks = locksOf(key)
  let gates: Array<Lock> = []
  for (let pause = 1; !stop.asked; pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
    const { taken, occupants } = await session.ask({ tryLock: locks, lookAt: [key] })
    const lacking = locks[taken.indexOf(false)]
    if (lacking === undefined) {
      if (gates.length > 0) await session.ask({ unlock: gates })
      const related = occupants.filter(({ place }) => place.startsWith(key) || key.startsWith(place))
      return { session, locks, occupants: related }
    }
    // A gate that is taken again before it is given up stays closed throughout.
    const gate: Lock = { key: lacking.key, kind: "gate" }
    const [hasGate] = (await session.ask({ unlock: locks.filter((_, at) => taken[at]), tryLock: [gate] })).taken
    await Promise.all([session.ask({ unlock: gates }), sleep(pause)])
    gates = hasGate ? [gate] : []
  }
  return { session, locks: gates, occupants: [] }
}

const failure = (folder: string, what: string) => (cause: unknown) =>
  new StorageFailed({
    message: `The lock on ${folder} ${what}: ${rootMessage(cause)}. Check the database, and try again.`,
  })

/** The work has a fiber of its own, which a loss can stop whatever the caller's state. It has ended when this has. */
const guardOf =
  (session: LockSession, folder: string): Locked =>
  <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.suspend((): Effect.Effect<A, E | StorageFailed, R> => {
      const wasLost = () => Effect.fail(failure(folder, "was lost")(session.loss?.cause))
      if (session.loss !== null) return wasLost()
      return Effect.acquireUseRelease(
        Effect.map(Effect.fork(Effect.interruptible(work)), (fiber) => {
          const stop = () => fiber.unsafeInterruptAsFork(fiber.id())
          if (session.loss !== null) stop()
          session.onLoss.add(stop)
          return { fiber, stop }
        }),
        ({ fiber }) =>
          Effect.flatMap(
            Fiber.await(fiber),
            (exit): Effect.Effect<A, E | StorageFailed> =>
              Exit.isInterrupted(exit) && session.loss !== null ? wasLost() : exit,
          ),
        ({ fiber, stop }) => Effect.map(Fiber.interrupt(fiber), () => session.onLoss.delete(stop)),
      )
    })

/** Gives the live session. The next is opened only once a lost one has ended. */
const sessionsOn = (connections: Connections): (() => Promise<LockSession>) => {
  let current: Promise<LockSession> | undefined
  const forget = (): void => {
    current = undefined
  }
  const open = async (): Promise<LockSession> => {
    if (connections.isClosed) throw new Error("Heddle is shutting down")
    return new LockSession(await connections.connect())
  }
  return async function live(): Promise<LockSession> {
    if (current === undefined) {
      current = open()
      void current.then(({ ended }) => ended).then(forget, forget)
    }
    const session = await current
    return session.loss === null ? session : session.ended.then(() => sleep()).then(live)
  }
}

/** Frees the locks, and fails if they were not held throughout. A row of a run that has ended goes with them. */
const free = async ({ session, locks, occupants }: Taken, key: string, enter: Array<OccupantRow>): Promise<void> => {
  const forget = occupants.filter(({ place }) => place === key).map(({ run_id }) => run_id)
  const { notEntered } = await session.ask({ enter, forget, unlock: locks })
  if (notEntered !== undefined) throw notEntered
}

/**
 * Gives the maker of a kind of lock, of which `most` are held at a time, since PostgreSQL has room for only so many.
 * Work may take a lock of another kind, but not of its own.
 */
export const makeLocks = (url: string): Effect.Effect<(most: number) => WithLock, never, Scope.Scope> =>
  Effect.gen(function* () {
    // The store has accepted the URL already.
    const connections = yield* Effect.orDie(openConnections(url, undefined, "heddle-folders"))
    const liveSession = sessionsOn(connections)

    return (most) => {
      // A session is granted again what it holds, so the work of this process queues here.
      const inProcess = makePlaceLock()
      const withRoom = Effect.unsafeMakeSemaphore(most).withPermits(1)

      return ({ folder, key }, work) =>
        Effect.uninterruptibleMask((restore) =>
          Effect.gen(function* () {
            const stop = { asked: false }
            const taking = connections.retrying(async () => take(await liveSession(), key, stop))
            const giveUp = (): void => {
              stop.asked = true
              taking.then((late) => free(late, key, [])).catch(() => {})
            }
            const taken = yield* Effect.onInterrupt(
              restore(Effect.tryPromise({ try: () => taking, catch: failure(folder, "could not be taken") })),
              () => Effect.sync(giveUp),
            )
            const entries: Array<OccupantRow> = []
            const whileHeld = guardOf(taken.session, folder)
            const occupants = taken.occupants.filter(({ at_work }) => at_work === 1)
            const held: Held = { occupants, whileHeld, enter: (row) => void entries.push(row) }
            const exit = yield* Effect.exit(restore(whileHeld(Effect.suspend(() => work(held)))))
            const freed = Effect.tryPromise({
              try: () => free(taken, key, Exit.isSuccess(exit) ? entries : []),
              catch: failure(folder, "was lost"),
            })
            yield* Exit.isSuccess(exit) ? freed : Effect.ignore(freed)
            return yield* exit
          }),
        ).pipe(withRoom, inProcess({ path: key, inData: false }))
    }
  })
