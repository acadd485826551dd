import { readdir } from "node:fs/promises"
import { ImportFailed } from "@heddle/contracts"
import { hasProperty } from "effect/Predicate"

export const isMissing = (error: unknown): boolean =>
  hasProperty(error, "code") && (error.code === "ENOENT" || error.code === "ENOTDIR")

/** Empty for a folder that is not there. */
export const namesIn = (folder: string, recursive = false): Promise<ReadonlyArray<string>> =>
  readdir(folder, { recursive }).catch((error: unknown) => (isMissing(error) ? [] : Promise.reject(error)))

export const cannotRead = (path: string, error: unknown): ImportFailed => {
  if (error instanceof ImportFailed) return error
  const cause = error instanceof Error ? error.message : String(error)
  return new ImportFailed({
    message: isMissing(error) ? `${path} does not exist.` : `${path} cannot be read: ${cause}`,
  })
}
