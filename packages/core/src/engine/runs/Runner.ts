import type { ItemBody } from "@heddle/contracts"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import { endWithinBudget } from "../../domain/runs/budget.ts"
import { canKeep } from "../../domain/runs/modes.ts"
import { waitingSteers } from "../../domain/runs/steer.ts"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import { Monitor } from "../../Monitor.ts"
import { Settings } from "../../Settings.ts"
import { rootMessage } from "../../store/errors.ts"
import { Owners } from "../../thread/Owners.ts"
import { Checkpoints } from "../../workspace/Checkpoints.ts"
import type { SetupServices } from "../../workspace/setup.ts"
import type { Registry } from "../Registry.ts"
import type { SecretAnswers } from "../SecretAnswers.ts"
import { conclude } from "./conclude.ts"
import { makeLine, type Ticket } from "./line.ts"
import { cutOff, type Performed, perform } from "./perform.ts"
import { makeResetTimers } from "./resetTimers.ts"
import { Sessions } from "./Sessions.ts"
import { makeSignals, type Signals } from "./signals.ts"
import { awaitTurn, needsProcess } from "./turn.ts"

type Services = SetupServices | Owners | Registry | SecretAnswers | Sessions | Checkpoints

const shutDown: ItemBody = { type: "notice", code: "shut_down", text: "Heddle was shut down during this run." }

const moved: ItemBody = { type: "notice", code: "moved", text: "The thread moved to another runner during this run." }

const isAsking = ({ active }: ThreadState): boolean => (active?.pendingRequests.length ?? 0) > 0

/** The agent's session holds a report that the log has lost, so the run fails, and leaves no cursor. */
const unlessLost = (performed: Performed, { lost }: Signals): Performed => {
  const cause = lost()
  if (cause === undefined) return performed
  const error = performed.error ?? { _tag: "StorageFailed", message: rootMessage(Cause.squash(cause)) }
  return { outcome: "failed", error, position: null, notes: performed.notes }
}

/** A run that this process is carrying out. */
interface Underway {
  readonly signals: Signals
  /** As of its newest commit. */
  thread: ThreadState
  /** Opens once its agent has stopped, which is before its checkpoint. */
  readonly stopped: Effect.Latch
  /** The thread is on its way to another process, which will start its queue. */
  leaving: boolean
  /** Why Heddle itself interrupted it. */
  cause?: ItemBody
  providerThreadId?: string
}

/** Carries out each run once its start is committed. */
export class Runner extends Effect.Service<Runner>()("heddle/Runner", {
  scoped: (resumesQueues: boolean) =>
    Effect.gen(function* () {
      const owners = yield* Owners
      const sessions = yield* Sessions
      const checkpoints = yield* Checkpoints
      const fibers = yield* FiberSet.make()
      const fork = yield* FiberSet.runtime(fibers)<Services>()
      const active = new Map<string, { readonly underway: Underway; readonly fiber: Fiber.Fiber<void> }>()
      const line = makeLine((yield* Settings).limits)
      const tickets = new Map<string, Ticket>()
      const { span, annotate } = yield* Monitor
      const linedUp = new Set<string>()
      const timers = yield* makeResetTimers
      let stopping = false

      /** The wait comes before `perform`, whose clock would take it for a stall. */
      const performInTurn = (thread: ThreadState, run: ActiveRun, underway: Underway) =>
        Effect.acquireUseRelease(
          Effect.map(needsProcess(thread), line.join),
          (ticket) =>
            Effect.gen(function* () {
              const { signals } = underway
              tickets.set(thread.id, ticket)
              linedUp.add(thread.id)
              const admitted = yield* span("run.wait")(awaitTurn(thread.id, run.runId, ticket, signals))
              linedUp.delete(thread.id)
              const performed = admitted ? yield* perform(thread, run, signals) : cutOff()
              // With no cursor, or under a stricter mode, nothing can follow in this session. Closing it first also stops
              // its writes before the checkpoint.
              const goesOn = performed.position !== null && sessions.keeps(thread.id, underway.thread.settings)
              yield* goesOn ? sessions.rest(thread.id) : sessions.close(thread.id)
              return performed
            }),
          (ticket) =>
            Effect.sync(() => {
              tickets.delete(thread.id)
              linedUp.delete(thread.id)
              ticket.leave()
              underway.stopped.unsafeOpen()
            }),
        )

      const execute = (thread: ThreadState, run: ActiveRun, underway: Underway): Effect.Effect<void, never, Services> =>
        Effect.gen(function* () {
          const reported = yield* performInTurn(thread, run, underway)
          const performed = endWithinBudget(underway.thread.active ?? run, reported)
          yield* annotate({ "heddle.run.outcome": performed.outcome }, performed.error?._tag)
          const { cause } = underway
          const notes = cause && performed.outcome === "interrupted" ? [...performed.notes, cause] : performed.notes
          const store = conclude(thread, run, {
            performed: () => unlessLost({ ...performed, notes }, underway.signals),
            partialText: owners.liveText,
            startNext: () => !stopping && !underway.leaving,
          }).pipe(
            Effect.tapError((failure) => Effect.logError("The end of a run could not be stored", failure.message)),
          )
          // The run must end once the disk has room. If Heddle stops or the thread moves first, recovery ends it.
          const insist: typeof store = Effect.catchAll(store, (failure) =>
            underway.cause === undefined ? Effect.delay(insist, "1 second") : Effect.fail(failure),
          )
          yield* span("run.checkpoint")(insist)
          yield* Effect.logInfo("Run ended").pipe(
            Effect.annotateLogs({ outcome: performed.outcome, error: performed.error?._tag }),
          )
        }).pipe(
          Effect.catchAllCause((cause) =>
            Effect.logError("A run could not be ended, and will be at the next start", cause),
          ),
          Effect.annotateLogs({ runId: run.runId }),
          span("run", {
            "heddle.thread.id": thread.id,
            "heddle.run.id": run.runId,
            "heddle.run.kind": run.kind,
            "heddle.provider": thread.settings.modelSelection.instanceId,
          }),
        )

      const cutShort = (underway: Underway, cause: ItemBody): void => {
        underway.cause ??= cause
        underway.signals.interrupt()
      }

      const begin = (thread: ThreadState, run: ActiveRun): void => {
        const underway: Underway = {
          signals: makeSignals(),
          thread,
          stopped: Effect.unsafeMakeLatch(false),
          leaving: false,
        }
        if (stopping) cutShort(underway, shutDown)
        const fiber = fork(Effect.interruptible(Effect.zipRight(Effect.yieldNow(), execute(thread, run, underway))))
        fiber.addObserver(owners.hold(thread.id))
        active.set(thread.id, { underway, fiber })
      }

      const awaitReset = (thread: ThreadState): void => {
        if (resumesQueues && !stopping) timers.set(thread)
      }

      yield* owners.onCommit(({ before, thread, events }) => {
        // What an earlier turn left running would go on under the old mode.
        if (before !== null && !canKeep(before.settings, thread.settings)) fork(sessions.closeIfIdle(thread.id))
        awaitReset(thread)
        for (const event of events) {
          const running = active.get(thread.id)?.underway
          running?.signals.observe(event)
          if (event.type === "run.attached" && running) running.providerThreadId = event.data.providerThreadId
          if (event.type === "run.ended" && event.data.position !== null && running?.providerThreadId)
            sessions.reached(thread.id, { runId: event.data.runId, providerThreadId: running.providerThreadId })
          if (event.type === "run.ended") active.delete(thread.id)
          if (event.type === "run.started" && thread.active !== null) begin(thread, thread.active)
        }
        tickets.get(thread.id)?.setAsking(isAsking(thread))
        const underway = active.get(thread.id)?.underway
        if (underway === undefined) return
        underway.thread = thread
        underway.signals.offer(waitingSteers(thread))
        if (underway.leaving && isAsking(thread)) cutShort(underway, moved)
      })

      /** A run whose end was already being stored may have started the next, so this goes on until there is none. */
      const handOver = (threadId: string, patience: Effect.Effect<void>): Effect.Effect<void> =>
        Effect.gen(function* () {
          yield* timers.drop(threadId)
          const current = active.get(threadId)
          if (current === undefined) return
          const { underway, fiber } = current
          underway.leaving = true
          // No answer can reach a thread that is leaving, and a run that has not begun has no work to finish.
          if (!isAsking(underway.thread) && !linedUp.has(threadId)) yield* Effect.raceFirst(fiber.await, patience)
          cutShort(underway, moved)
          yield* fiber.await
          if (active.get(threadId) !== current) yield* handOver(threadId, patience)
        })

      const abandon = (threadId: string): Effect.Effect<void> =>
        Effect.gen(function* () {
          yield* timers.drop(threadId)
          const current = active.get(threadId)
          if (current === undefined) return yield* sessions.close(threadId)
          current.underway.leaving = true
          yield* Effect.all([Fiber.interrupt(current.fiber), sessions.close(threadId)], { concurrency: 2 })
          yield* owners.settled(threadId)
          owners.forget(current.underway.thread)
          checkpoints.forget(threadId)
          if (active.get(threadId) === current) active.delete(threadId)
          yield* abandon(threadId)
        })

      return {
        /** How many runs wait for capacity. */
        linedUp: (): number => linedUp.size,
        /** For a paused queue that this process has found, and not paused itself. */
        awaitReset,
        /**
         * Waits until the agent that a change of modes is stopping has stopped, and its session is closed. Each of the two
         * takes at most the deadline of an interrupt.
         */
        modesInForce: (threadId: string): Effect.Effect<void> =>
          Effect.gen(function* () {
            const underway = active.get(threadId)?.underway
            if (underway?.signals.isInterrupted() && !sessions.keeps(threadId, underway.thread.settings)) {
              yield* underway.stopped.await
            }
            yield* sessions.closed(threadId)
          }),
        /** Interrupts every run, and waits until their ends are stored. Queued runs stay queued. */
        stop: Effect.suspend(() => {
          stopping = true
          for (const { underway } of active.values()) cutShort(underway, shutDown)
          return Effect.zipRight(timers.dropAll, FiberSet.awaitEmpty(fibers))
        }),
        handOver: (threadId: string, grace: Duration.DurationInput): Effect.Effect<void> =>
          Effect.flatMap(Clock.currentTimeMillis, (began) => {
            const deadline = began + Duration.toMillis(grace)
            return handOver(
              threadId,
              Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.sleep(deadline - now)),
            )
          }),
        abandon,
      }
    }),
}) {}
