import { SnapshotError } from "../Snapshots.ts"

export interface Limits {
  /** A larger file is left out of the snapshot and reported. */
  readonly maxFileBytes: number
  /** Ignored files do not count. */
  readonly maxFiles: number
  /** Ignored and oversized files do not count. */
  readonly maxTotalBytes: number
  /** Files that do not fit are left out of a patch. */
  readonly maxPatchBytes: number
  /** For a whole capture or plan, and for each file of a restore. */
  readonly timeoutMs: number
}

export const defaultLimits: Limits = {
  maxFileBytes: 100 * 2 ** 20,
  maxFiles: 500_000,
  maxTotalBytes: 8 * 2 ** 30,
  maxPatchBytes: 4 * 2 ** 20,
  timeoutMs: 120_000,
}

export const size = (bytes: number): string =>
  bytes < 2 ** 20 ? `${bytes} bytes` : `${Math.round(bytes / 2 ** 20).toLocaleString("en-US")} MiB`

const tooMuch = (folder: string, limit: string): SnapshotError =>
  new SnapshotError({
    message: `${folder} holds more than ${limit}, the limit for a snapshot. List what need not be restored in a .gitignore, or use a smaller folder.`,
  })

export const tooManyFiles = (folder: string, limits: Limits): SnapshotError =>
  tooMuch(folder, `${limits.maxFiles.toLocaleString("en-US")} files`)

export const tooManyBytes = (folder: string, limits: Limits): SnapshotError =>
  tooMuch(folder, size(limits.maxTotalBytes))
