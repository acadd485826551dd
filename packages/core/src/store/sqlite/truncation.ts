import { existsSync, statSync } from "node:fs"
import { dirname, join } from "node:path"

/** Every page size is a multiple of this. */
const SMALLEST_PAGE = 512

const sizeOf = (file: string): number => (existsSync(file) ? statSync(file).size : 0)

/**
 * Why a file that SQLite would take for a new database is not one, or null. SQLite would write over it, and delete
 * the write-ahead log beside it.
 */
export const lostContent = (filename: string): string | null => {
  const size = sizeOf(filename)
  if (size >= SMALLEST_PAGE) return null
  if (size > 0) return "it is too short for a database"
  if (sizeOf(`${filename}-wal`) > 0) return "it is empty or missing, but its write-ahead log is not"
  const wasUsed = ["snapshots", "folders"].some((name) => existsSync(join(dirname(filename), name)))
  return wasUsed && existsSync(filename) ? "it is empty, but the data folder has been used" : null
}

/** SQLite notices whole pages that are missing, but reads the rest of a cut one as zeros. The log may still hold it. */
export const endsInsidePage = (filename: string, pageSize: number): boolean =>
  sizeOf(filename) % pageSize !== 0 && sizeOf(`${filename}-wal`) === 0
