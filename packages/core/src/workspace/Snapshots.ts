import type { FileChange } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

/** The message names the cause and what to do. It ends up in a notice or an error that the user reads. */
export class SnapshotError extends Data.TaggedError("SnapshotError")<{ readonly message: string }> {}

export interface Capture {
  /** The same files always give the same id. */
  readonly snapshot: string
  /** Paths past the size limit. No snapshot holds them, and no restore touches them. */
  readonly oversized: ReadonlyArray<string>
}

/** Takes the paths that differ between two snapshots from the one to the other: a run undone or redone. */
export interface Step {
  readonly from: string
  readonly to: string
  /** The step repeats a run. Any other is taken to undo one, which calls for more care. */
  readonly redo?: boolean
}

export interface DiffStep extends Step {
  /** Narrows the step to these paths. */
  readonly paths?: ReadonlyArray<string>
}

export interface RestorePlan {
  /** The folder as it is now, including everything that the restore would overwrite. */
  readonly saved: string
  /** `saved` with the steps applied. */
  readonly target: string
  /** What differs between `saved` and `target`. */
  readonly files: ReadonlyArray<FileChange>
  /** The paths where the restore would overwrite or remove something that the steps' runs did not write. */
  readonly conflicts: ReadonlyArray<string>
  /** Those of the conflicts that a run added while paths that no snapshot holds went: it may have moved them there. */
  readonly lastCopies?: ReadonlyArray<{ readonly paths: ReadonlyArray<string>; readonly gone: ReadonlyArray<string> }>
}

export interface FileDiff extends Pick<FileChange, "path" | "kind"> {
  /** In lines. Both are 0 for a binary file. */
  readonly additions: number
  readonly deletions: number
}

export interface SnapshotDiff {
  readonly files: ReadonlyArray<FileDiff>
  /** For `git apply`. Files that would take it past its size limit are left out, and its first line says so. */
  readonly patch: string
}

export interface MergeSides {
  readonly base: string
  readonly ours: string
  readonly theirs: string
}

export interface Unmerged {
  readonly path: string
  readonly reason:
    | "same_lines"
    | "binary"
    | "symlink"
    | "both_added"
    | "deleted_and_modified"
    | "file_and_folder"
    | "not_captured"
    | "in_use"
}

export interface FileMerge {
  /** `ours` with their changes, or `ours` as it is if there are conflicts. */
  readonly snapshot: string
  readonly conflicts: ReadonlyArray<Unmerged>
}

/** Snapshots of folders, kept in Heddle's data folder. The caller runs one operation on a folder at a time. */
export class Snapshots extends Context.Tag("heddle/Snapshots")<
  Snapshots,
  {
    /** Stores the folder's files, apart from ignored ones. */
    readonly capture: (folder: string) => Effect.Effect<Capture, SnapshotError>
    /** What differs between two snapshots, sorted by path. */
    readonly changes: (step: Step) => Effect.Effect<ReadonlyArray<FileChange>, SnapshotError>
    /** What the steps changed, without what changed between them. A file edited in between has a part for each side. */
    readonly diff: (steps: ReadonlyArray<DiffStep>) => Effect.Effect<SnapshotDiff, SnapshotError>
    /**
     * Works out what applying the steps in order would do to the folder, and changes nothing in it.
     * `only` narrows the steps to those paths, and to the files that stand in their way.
     */
    readonly plan: (
      folder: string,
      steps: ReadonlyArray<Step>,
      only?: ReadonlyArray<string>,
    ) => Effect.Effect<RestorePlan, SnapshotError>
    /** Merges three snapshots into a new one, line by line within a file. It touches no folder. */
    readonly merge: (sides: MergeSides) => Effect.Effect<FileMerge, SnapshotError>
    /** Writes the step's paths and no others. It can be repeated, or reversed, after stopping anywhere. */
    readonly apply: (folder: string, step: Step) => Effect.Effect<void, SnapshotError>
  }
>() {}
