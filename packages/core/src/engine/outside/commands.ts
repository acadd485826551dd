/** What each command does about turns that were made outside Heddle. */

import type { Command, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { NativeSession } from "../../domain/commands/delete.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { readThread } from "../../store/views/threads.ts"
import type { Registry } from "../Registry.ts"
import { findOutsideTurns } from "./find.ts"
import { type JoinServices, joinOutsideTurns, withOutsideTurns } from "./join.ts"

/** For a command that may start a run or change the folder. A delete would only erase the turns again. */
export const withOutsideTurnsFor = (
  { type }: Command,
  thread: ThreadState,
): Effect.Effect<ThreadState, StorageFailed, JoinServices> =>
  type === "thread.delete" ? Effect.succeed(thread) : withOutsideTurns(thread)

/**
 * Brings the source of a fork or a merge up to date, while the target's lock is held. No two commands can wait for each
 * other: a fork's target does not exist yet, and a merge's is older than its source. Among peers, the source's own does this.
 */
export const joinInSource = (
  target: ThreadState | null,
  command: Command,
): Effect.Effect<void, StorageFailed, JoinServices> =>
  Effect.gen(function* () {
    if (!("sourceThreadId" in command) || (yield* Settings).hasPeers) return
    const source = yield* (yield* Database).read(readThread(command.sourceThreadId))
    const isValid =
      command.type === "thread.fork" ? target === null : source?.forkedFrom?.threadId === command.targetThreadId
    if (source !== null && isValid) yield* joinOutsideTurns(source.id)
  })

/** The sessions that hold turns which the thread never showed. A delete leaves them. */
export const continuedSessions = (
  thread: ThreadState,
): Effect.Effect<ReadonlyArray<NativeSession>, StorageFailed, Database | Registry | Settings> =>
  Effect.map(findOutsideTurns(thread), (turns) =>
    [...new Set(turns.map(({ session }) => session))].map(({ instance_id, driver, native_id }) => ({
      instanceId: instance_id,
      driver,
      nativeId: native_id,
    })),
  )
