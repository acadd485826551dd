import type { ItemBody, StorageFailed } from "@heddle/contracts"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import type { Scope } from "effect/Scope"
import { hasOpenRuns } from "../domain/thread.ts"
import { Database } from "../store/Database.ts"
import { DISK_FULL } from "../store/errors.ts"
import { readPartials } from "../store/log/partials.ts"
import { discardAllStaged, discardStaged, readStaging } from "../store/log/staging.ts"
import { readThread, readThreadsWithOpenWork } from "../store/views/threads.ts"
import { Owners } from "../thread/Owners.ts"
import type { Checkpoints } from "../workspace/Checkpoints.ts"
import { settleRestore } from "./commands/restore.ts"
import { followMove } from "./followMove.ts"
import { type JoinServices, joinOutsideTurns } from "./outside/join.ts"
import { conclude } from "./runs/conclude.ts"
import { cutOff } from "./runs/perform.ts"
import { Runner } from "./runs/Runner.ts"

export type Services = JoinServices | Checkpoints | Runner

const crashed: ItemBody = {
  type: "notice",
  code: "crashed",
  text: "Heddle stopped unexpectedly during this run. It was not run again.",
}

const endRun = (threadId: string): Effect.Effect<void, StorageFailed, Services> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const thread = yield* read(readThread(threadId))
    if (thread === null || thread.active === null) return
    const partials = yield* read(readPartials(threadId))
    yield* conclude(thread, thread.active, {
      performed: () => cutOff(crashed),
      partialText: (itemId) => partials.get(itemId),
      startNext: () => false,
      wasCutOff: true,
    })
  })

/** A folder that cannot be put back must not keep the other threads from starting. */
const revertRestore = (threadId: string): Effect.Effect<unknown, StorageFailed, Services> =>
  Effect.flatMap(Database, ({ read }) => read(readThread(threadId))).pipe(
    Effect.flatMap((thread) => (thread === null ? Effect.void : settleRestore(thread))),
    Effect.catchTag("RestoreFailed", ({ message }) => Effect.logError(message)),
  )

type Step = Effect.Effect<unknown, StorageFailed, Services>

/** A paused queue stays as it is, until its limit resets. */
const goOn = (threadId: string): Step =>
  Effect.gen(function* () {
    yield* joinOutsideTurns(threadId)
    const { thread } = yield* (yield* Owners).record(threadId, { type: "recovered" })
    const { awaitReset } = yield* Runner
    awaitReset(thread)
  })

/**
 * Finishes what the outbox shows the last process to have left open. Its programs were ended when the folder was
 * locked. A run that had started is ended, never run again. Threads share folders, so every such run has its
 * checkpoint before a restore is reverted or a queue starts: it would take their changes for its own.
 */
const finishOpenWork = (resumeQueues: boolean, take: (step: Step) => Step): Step =>
  Effect.gen(function* () {
    yield* take(discardAllStaged)
    yield* take(followMove)
    const threadIds = yield* (yield* Database).read(readThreadsWithOpenWork)
    for (const threadId of threadIds) yield* take(endRun(threadId))
    for (const threadId of threadIds) yield* take(revertRestore(threadId))
    if (resumeQueues) for (const threadId of threadIds) yield* take(goOn(threadId))
  })

/** The same for one thread, in a store that other processes go on writing to. */
export const recoverThread = (threadId: string): Effect.Effect<void, StorageFailed, Services> =>
  Effect.gen(function* () {
    const [staging, thread] = yield* (yield* Database).read(Effect.all([readStaging(threadId), readThread(threadId)]))
    if (staging !== null) yield* discardStaged(threadId)
    if (thread === null || (!hasOpenRuns(thread) && thread.restore === null)) return
    yield* endRun(threadId)
    yield* revertRestore(threadId)
    yield* goOn(threadId)
  })

const isDiskFull = ({ message }: StorageFailed): boolean => message === DISK_FULL

/** Fails, with the reason, for as long as recovery has not finished. No command may be applied until then. */
export type Recovered = Effect.Effect<void, StorageFailed>

/** Returns once the open work is finished. On a full disk it returns early, and goes on when there is room. */
export const recover = (resumeQueues: boolean): Effect.Effect<Recovered, StorageFailed, Services | Scope> =>
  Effect.gen(function* () {
    const mayServe = yield* Deferred.make<void, StorageFailed>()
    let recovered: Recovered = Effect.void

    const waitForRoom = (full: StorageFailed) =>
      Effect.suspend(() => {
        recovered = Effect.fail(full)
        return Effect.whenEffect(
          Effect.logWarning("The disk is full. Heddle serves reads, and takes commands again once there is room."),
          Deferred.succeed(mayServe, undefined),
        )
      })
    const take = (step: Step): Step =>
      Effect.uninterruptible(step).pipe(
        Effect.tapError((failure) => (isDiskFull(failure) ? waitForRoom(failure) : Effect.void)),
        Effect.retry({ schedule: Schedule.spaced("1 second"), while: isDiskFull }),
      )

    yield* finishOpenWork(resumeQueues, take).pipe(
      Effect.asVoid,
      Effect.onExit((exit) => {
        if (!Exit.isInterrupted(exit)) recovered = exit
        return Deferred.done(mayServe, exit)
      }),
      Effect.interruptible,
      Effect.ignore,
      Effect.forkScoped,
    )
    yield* Deferred.await(mayServe)
    return Effect.suspend(() => recovered)
  })
