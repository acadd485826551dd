import type { StorageFailed } from "@heddle/contracts"
import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import {
  inOrder,
  type KnownRun,
  lastLook,
  type OutsideTurn,
  outsideTurns,
  type Span,
  turnsIn,
} from "../../domain/outside.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { skipMergeRuns } from "../../history/merges.ts"
import { itemOf } from "../../projection/items.ts"
import { positionIn } from "../../projection/nativeWays.ts"
import type { ProviderThreadRow, RunRow } from "../../projection/tables.ts"
import type { OutsideReader } from "../../provider/importer.ts"
import { Settings } from "../../Settings.ts"
import { Database, type Transaction } from "../../store/Database.ts"
import { predatesRestore } from "../../store/log/epoch.ts"
import { isImportedRun, readRecentRuns, readRecentSessions } from "../../store/views/sessions.ts"
import { readPath, requireRun } from "../../store/views/tree.ts"
import { folderOf } from "../../workspace/folders.ts"
import { Registry } from "../Registry.ts"

export interface FoundTurn extends OutsideTurn {
  readonly session: ProviderThreadRow
  readonly price: OutsideReader["price"]
}

const spanOf = ({ started_at, ended_at }: RunRow): Span => ({
  from: Date.parse(started_at ?? ""),
  to: Date.parse(ended_at ?? ""),
})

const knownRun = (read: Transaction, session: ProviderThreadRow, run: RunRow): Effect.Effect<KnownRun, StorageFailed> =>
  Effect.gen(function* () {
    // A message that was blocked or withdrawn is among these too, since the session may have a record of it.
    const path = yield* read(readPath(run.id, { start: run.first_position, end: run.row_count }))
    const items = path.flatMap((part) => part.rows.map((row) => itemOf(part.run, row, () => undefined)))
    const wasKilled = items.some((item) => item.type === "notice" && item.code === "crashed")
    return {
      ...spanOf(run),
      runId: run.id,
      kind: run.kind,
      position: positionIn(session, run),
      origin: (yield* read(isImportedRun(run))) ? "outside" : wasKilled ? "killed" : "heddle",
      texts: items.flatMap((item) => (item.type === "user_message" ? item.text : [])),
    }
  })

/** The thread's sessions that can be read. One from before a restore holds turns that the backup was meant to undo. */
const readableSessions = (thread: ThreadState) =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const registry = yield* Registry
    const found: Array<{ readonly session: ProviderThreadRow; readonly reader: OutsideReader }> = []
    for (const session of yield* read(readRecentSessions(thread.id))) {
      const [provider] = yield* Effect.allSuccesses([registry.get(session.instance_id)])
      const reader = provider?.driver === session.driver ? provider.outside : undefined
      if (reader !== undefined && !(yield* read(predatesRestore(session)))) found.push({ session, reader })
    }
    return found
  })

/** The turns in the thread's sessions that it lacks, oldest first. No run may be active. */
export const findOutsideTurns = (
  thread: ThreadState,
): Effect.Effect<ReadonlyArray<FoundTurn>, StorageFailed, Database | Registry | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const registry = yield* Registry
    if (thread.providerThreadCount === 0 || !registry.some(({ outside }) => outside !== undefined)) return []
    const readable = yield* readableSessions(thread)
    const recent = readable.length === 0 ? [] : yield* read(readRecentRuns(thread.id))
    const since = lastLook(recent.map(spanOf))
    if (since === undefined) return []

    const lastEnd = Math.max(...recent.map((run) => spanOf(run).to))
    const headRunId = yield* read(skipMergeRuns(thread.head?.runId ?? null))
    const cwd = folderOf((yield* Settings).shared, thread)
    const found: Array<FoundTurn> = []
    for (const group of Object.values(groupBy(readable, ({ session }) => session.instance_id))) {
      const [{ reader }] = group
      const sessions = yield* Effect.forEach(group, ({ session }) =>
        Effect.map(read(requireRun(session.last_run_id ?? "")), (last) => ({
          nativeId: session.native_id,
          position: positionIn(session, last),
        })),
      )
      // A session that cannot be read must not keep the thread from going on.
      const ends = yield* Effect.catchAll(reader.read({ sessions, since, keptUntil: lastEnd, cwd }), ({ message }) =>
        Effect.as(
          Effect.logWarning(`Turns made outside Heddle may be missing from thread "${thread.id}". ${message}`),
          null,
        ),
      )
      for (const { session } of group) {
        const turns = turnsIn(ends?.get(session.native_id) ?? [])
        // Its last run may have gone on in a new session.
        const wasHere = (run: RunRow) => run.provider_thread_id === session.id || run.id === session.last_run_id
        const inSession = recent.filter((run) => wasHere(run) && spanOf(run).to >= since)
        const runs = turns.length === 0 ? [] : yield* Effect.forEach(inSession, (run) => knownRun(read, session, run))
        for (const turn of outsideTurns(turns, runs, { headRunId, lastEnd })) {
          found.push({ ...turn, session, price: reader.price })
        }
      }
    }
    return inOrder(found)
  })
