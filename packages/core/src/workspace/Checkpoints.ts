import type { FileChange, ItemBody, RunAlongside } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { makeKeyedLock } from "../engine/keyedLock.ts"
import type { RunRow } from "../projection/tables.ts"
import { listNames } from "./names.ts"
import { Occupancy, type Visit } from "./Occupancy.ts"
import { type SnapshotError, Snapshots } from "./Snapshots.ts"

/** The folder at one end of a run. A failure to capture it never fails the run: a note says so instead. */
export interface Captured {
  readonly snapshot: string | null
  readonly notes: ReadonlyArray<ItemBody>
  /** Left out if the run has the folder to itself. */
  readonly alongside?: ReadonlyArray<RunAlongside>
}

export interface RunFiles extends Captured {
  readonly files: ReadonlyArray<FileChange> | null
}

const untouched: RunFiles = { snapshot: null, files: [], notes: [] }

const skipped = ({ message }: SnapshotError): Effect.Effect<RunFiles> => {
  const text = `This run's files were not captured, so a rollback cannot restore them. ${message}`
  return Effect.succeed({ snapshot: null, files: null, notes: [{ type: "notice", code: "files_not_captured", text }] })
}

const oversizedNotes = (paths: ReadonlyArray<string>): ReadonlyArray<ItemBody> =>
  paths.length === 0
    ? []
    : [
        {
          type: "notice",
          code: "files_too_large",
          text: `Too large to capture, so a rollback leaves them alone: ${listNames(paths)}.`,
        },
      ]

/** Captures a folder around a run, and with it the folders of the runs that it meets there. */
export class Checkpoints extends Effect.Service<Checkpoints>()("heddle/Checkpoints", {
  effect: Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const occupancy = yield* Occupancy
    // Two folders that are unrelated to each other can have the same neighbour around them.
    const neighbourLock = makeKeyedLock()

    const captureNeighbour = (folder: string): Effect.Effect<string | null> =>
      neighbourLock(folder)(snapshots.capture(folder)).pipe(
        Effect.match({ onSuccess: ({ snapshot }) => snapshot, onFailure: () => null }),
      )

    /** Neighbours in the very same folder share the run's own snapshot, and so cost nothing. */
    const withNeighbours = <A extends Captured>({ place, neighbours }: Visit, own: A): Effect.Effect<A> =>
      Effect.gen(function* () {
        if (neighbours.length === 0) return own
        const taken = new Map<string, string | null>(own.snapshot === null ? [] : [[place.path, own.snapshot]])
        const alongside: Array<RunAlongside> = []
        for (const {
          runId,
          ownPart,
          otherPart,
          captured,
          place: { path },
        } of neighbours) {
          if (captured && !taken.has(path)) taken.set(path, yield* captureNeighbour(path))
          alongside.push({ runId, ownPart, otherPart, snapshot: taken.get(path) ?? null })
        }
        return { ...own, alongside }
      })

    const changesSince = (folder: string, before: string | null): Effect.Effect<RunFiles> =>
      Effect.gen(function* () {
        if (before === null) return { snapshot: null, files: null, notes: [] }
        const { snapshot, oversized } = yield* snapshots.capture(folder)
        const files = yield* snapshots.changes({ from: before, to: snapshot })
        return { snapshot, files, notes: oversizedNotes(oversized) }
      }).pipe(Effect.catchAll(skipped))

    const baseline = (threadId: string, runId: string, folder: string): Effect.Effect<Captured> =>
      occupancy.visit(threadId, folder, (visit) =>
        snapshots.capture(folder).pipe(
          Effect.map(({ snapshot }): Captured => ({ snapshot, notes: [] })),
          Effect.catchAll(skipped),
          Effect.flatMap((own) => withNeighbours(visit, own)),
          Effect.tap(({ snapshot }) =>
            occupancy.enter({ threadId, runId, place: visit.place, captured: snapshot !== null }),
          ),
        ),
      )

    return {
      /** Gives the effect that takes the run's first snapshot, which may be abandoned. `after` must follow. */
      before: (threadId: string, runId: string, folder: string): Effect.Effect<Effect.Effect<Captured>> =>
        Effect.as(occupancy.expect(runId), baseline(threadId, runId, folder)),

      /**
       * Takes the run's last snapshot, for `record` to store. Until that succeeds the run is still at work,
       * since a retry or a recovery would take the snapshot again, with whatever others had written by then.
       */
      after: <A, E, R>(
        run: RunRow,
        folder: string,
        record: (files: RunFiles) => Effect.Effect<A, E, R>,
      ): Effect.Effect<A, E, R> =>
        run.provider_thread_id === null
          ? Effect.zipRight(occupancy.leave(run.id), record(untouched))
          : occupancy.visit(run.thread_id, folder, (visit) =>
              changesSince(folder, run.snapshot_before).pipe(
                Effect.flatMap((own) => withNeighbours(visit, own)),
                Effect.flatMap(record),
                Effect.zipLeft(occupancy.leave(run.id)),
              ),
            ),
    }
  }),
}) {}
