import { randomUUID } from "node:crypto"
import { readFile, rename, rm, writeFile } from "node:fs/promises"
import * as Predicate from "effect/Predicate"

/** The code of a system error, such as `ENOENT`. */
export const codeOf = (error: unknown): string | undefined =>
  Predicate.hasProperty(error, "code") && typeof error.code === "string" ? error.code : undefined

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

export const readIfPresent = (path: string): Promise<Buffer | undefined> =>
  readFile(path).catch((error: unknown) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined
    throw error
  })

/** Writes a file that only its owner can read. A reader sees all of it or none. */
export const writePrivately = async (path: string, text: string): Promise<void> => {
  const draft = `${path}.${randomUUID()}.tmp`
  try {
    await writeFile(draft, text, { mode: 0o600, flag: "wx" })
    await rename(draft, path)
  } finally {
    await rm(draft, { force: true })
  }
}
