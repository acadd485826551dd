import { realpath } from "node:fs/promises"
import type { FileChange, ItemBody } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { makeKeyedLock } from "../engine/keyedLock.ts"
import { type SnapshotError, Snapshots } from "./Snapshots.ts"

/** The folder at one end of a run. A failure to capture it never fails the run: a note says so instead. */
export interface Captured {
  readonly snapshot: string | null
  readonly notes: ReadonlyArray<ItemBody>
}

export interface RunFiles extends Captured {
  readonly files: ReadonlyArray<FileChange> | null
}

/** For a run that never reached its provider. */
export const untouched: RunFiles = { snapshot: null, files: [], notes: [] }

const PATHS_NAMED = 20

export const listPaths = (paths: ReadonlyArray<string>): string => {
  const named = paths
    .slice(0, PATHS_NAMED)
    .map((path) => JSON.stringify(path))
    .join(", ")
  return paths.length > PATHS_NAMED ? `${named} and ${paths.length - PATHS_NAMED} more` : named
}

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
          text: `Too large to capture, so a rollback leaves them alone: ${listPaths(paths)}.`,
        },
      ]

/** Captures a folder around a run. */
export class Checkpoints extends Effect.Service<Checkpoints>()("heddle/Checkpoints", {
  effect: Effect.map(Snapshots, (snapshots) => {
    const lock = makeKeyedLock()

    /** Threads share folders, also under different names, and must not capture one in mid-restore. */
    const inFolder = <A, E, R>(folder: string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
      Effect.promise(() => realpath(folder).catch(() => folder)).pipe(Effect.flatMap((key) => lock(key)(effect)))

    return {
      inFolder,

      before: (folder: string): Effect.Effect<Captured> =>
        inFolder(folder, snapshots.capture(folder)).pipe(
          Effect.map(({ snapshot }) => ({ snapshot, notes: [] })),
          Effect.catchAll(skipped),
        ),

      after: (folder: string, before: string | null): Effect.Effect<RunFiles> =>
        Effect.gen(function* () {
          if (before === null) return { snapshot: null, files: null, notes: [] }
          const { snapshot, oversized } = yield* inFolder(folder, snapshots.capture(folder))
          const files = yield* snapshots.changes({ from: before, to: snapshot })
          return { snapshot, files, notes: oversizedNotes(oversized) }
        }).pipe(Effect.catchAll(skipped)),
    }
  }),
}) {}
