/** Temporary folders for the programs that Heddle starts. The next start removes those that a kill left behind. */
import { lstat, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { currentMarks, isOrphaned } from "./ownership.ts"
import { processTable } from "./processTable.ts"

const PREFIX = "heddle-program-"
/** Holds the marks that a program would have in its environment. */
const MARKS_FILE = ".marks"

/** What cannot be removed is no reason to fail a run or a start. */
const remove = (folder: string): Promise<void> => rm(folder, { recursive: true, force: true }).catch(() => {})

const make = async (): Promise<string> => {
  const folder = await mkdtemp(join(tmpdir(), PREFIX))
  try {
    await writeFile(join(folder, MARKS_FILE), currentMarks())
    return folder
  } catch (cause) {
    await remove(folder)
    throw cause
  }
}

/** A folder that only this user can read, and that goes with the scope. */
export const programFolder = <E>(failure: (cause: unknown) => E): Effect.Effect<string, E, Scope.Scope> =>
  Effect.acquireRelease(Effect.tryPromise({ try: make, catch: failure }), (folder) =>
    Effect.promise(() => remove(folder)),
  )

/** Anybody can write in the temporary folder, so only this user's own folders are looked into. */
const marksIn = async (folder: string): Promise<string> => {
  const entry = await lstat(folder)
  const isOwn = entry.isDirectory() && entry.uid === (process.getuid?.() ?? entry.uid)
  return isOwn ? readFile(join(folder, MARKS_FILE), "utf8") : ""
}

/** Removes the folders that a dead Heddle made for a data folder. */
export const removeOrphanedFolders = async (mark: string): Promise<void> => {
  const names = await readdir(tmpdir()).catch(() => [])
  for (const folder of names.flatMap((name) => (name.startsWith(PREFIX) ? join(tmpdir(), name) : []))) {
    const marks = await marksIn(folder).catch(() => "")
    if (marks.includes(mark) && isOrphaned(marks, mark, processTable("any age"))) await remove(folder)
  }
}
