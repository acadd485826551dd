import type { KnownEvent, Reply, StorageFailed } from "@heddle/contracts"
import type * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as Struct from "effect/Struct"
import type { Modes } from "../../domain/runs/modes.ts"
import type { QueuedRun } from "../../domain/thread.ts"

/** What has been committed for an active run from outside: interrupts, modes, a budget, steers, and answers. */
export interface Signals {
  readonly interrupted: Effect.Effect<void>
  readonly isInterrupted: () => boolean
  readonly interrupt: () => void
  /** Calls back at the interrupt, or at once if there has been one. There is one listener. */
  readonly onInterrupt: (listener: () => void) => void
  /** The modes that have been set since the run started. */
  readonly newModes: () => Partial<Modes>
  readonly budgetSet: Effect.Effect<void>
  /** Also gives an answer that was committed before the call. */
  readonly reply: (requestId: string) => Effect.Effect<Reply>
  /** A report that the run did not wait for could not be stored. */
  readonly lose: (cause: Cause.Cause<StorageFailed>) => void
  readonly lost: () => Cause.Cause<StorageFailed> | undefined
  readonly observe: (event: KnownEvent) => void
  /** Says which steers wait, as of the newest commit. */
  readonly offer: (steers: ReadonlyArray<QueuedRun>) => void
  /** Gives each steer once, and none after an interrupt. */
  readonly takeSteer: () => QueuedRun | undefined
  readonly steerWaits: Effect.Effect<void>
}

export const makeSignals = (): Signals => {
  const interrupted = Effect.unsafeMakeLatch(false)
  const replies = new Map<string, Deferred.Deferred<Reply>>()
  const steerWaits = Effect.unsafeMakeLatch(false)
  const budgetSet = Effect.unsafeMakeLatch(false)
  let untaken: ReadonlyArray<QueuedRun> = []
  let lastTaken = 0
  let isInterrupted = false
  let onInterrupt = (): void => {}
  let lost: Cause.Cause<StorageFailed> | undefined
  let newModes: Partial<Modes> = {}

  const offer = (steers: ReadonlyArray<QueuedRun>): void => {
    untaken = isInterrupted ? [] : steers.filter(({ ordinal }) => ordinal > lastTaken)
    if (untaken.length > 0) steerWaits.unsafeOpen()
    else steerWaits.unsafeClose()
  }

  const replyTo = (requestId: string): Deferred.Deferred<Reply> => {
    const reply = replies.get(requestId) ?? Deferred.unsafeMake<Reply>(FiberId.none)
    replies.set(requestId, reply)
    return reply
  }
  const interrupt = (): void => {
    if (isInterrupted) return
    isInterrupted = true
    onInterrupt()
    offer([])
    for (const reply of replies.values()) Deferred.unsafeDone(reply, Effect.succeed({ decision: "cancel" }))
    interrupted.unsafeOpen()
  }

  return {
    interrupted: interrupted.await,
    isInterrupted: () => isInterrupted,
    interrupt,
    onInterrupt: (listener) => {
      onInterrupt = listener
      if (isInterrupted) listener()
    },
    newModes: () => newModes,
    budgetSet: budgetSet.await,
    offer,
    lose: (cause) => {
      lost ??= cause
    },
    lost: () => lost,
    takeSteer: () => {
      const [steer] = untaken
      lastTaken = steer?.ordinal ?? lastTaken
      offer(untaken)
      return steer
    },
    steerWaits: steerWaits.await,
    reply: (requestId) =>
      Effect.suspend(() =>
        isInterrupted && !replies.has(requestId) ? Effect.succeed({ decision: "cancel" }) : replyTo(requestId),
      ),
    observe: (event) => {
      if (event.type === "run.interrupt_requested") interrupt()
      if (event.type === "thread.updated")
        newModes = { ...newModes, ...Struct.pick(event.data.settings, "runtimeMode", "interactionMode") }
      if (event.type === "thread.updated" && typeof event.data.settings.budgetUsd === "number") budgetSet.unsafeOpen()
      if (event.type === "request.resolved")
        Deferred.unsafeDone(replyTo(event.data.requestId), Effect.succeed(event.data.response))
    },
  }
}
