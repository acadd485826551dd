import { readlink, realpath } from "node:fs/promises"
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path"
import type { Ask } from "@heddle/contracts"
import * as Effect from "effect/Effect"

/** Where a write would go. It fails on a link that leads nowhere, whose target the write would create. */
const destination = (path: string): Promise<string> =>
  realpath(path).catch(async (cause: unknown) => {
    if (dirname(path) === path || (await readlink(path).catch(() => null)) !== null) throw cause
    return join(await destination(dirname(path)), basename(path))
  })

/** Git runs what its hooks and config name, so a write there is as good as a command. */
const isOrdinary = (name: string): boolean => {
  const parts = name.toLowerCase().split(sep)
  return !isAbsolute(name) && parts[0] !== ".." && !parts.includes(".git")
}

const isOrdinaryFile = async (folder: string, path: string): Promise<boolean> => {
  // Not joined, which would take `link/..` away before the link is followed.
  const typed = isAbsolute(path) ? path : `${folder}${sep}${path}`
  return (
    !path.toLowerCase().split(sep).includes(".git") &&
    isOrdinary(relative(await realpath(folder), await destination(typed)))
  )
}

/**
 * Whether auto-accept-edits lets it through: an edit of ordinary files in the folder, or a command that its driver knows
 * to only read. Never if the agent has a reason of its own for asking, or wants more access.
 */
export const isRoutine = (ask: Ask, folder: string, onlyReads: boolean): Effect.Effect<boolean> => {
  const { kind, reason, access = [], changes = [] } = ask
  if (reason !== undefined || access.length > 0) return Effect.succeed(false)
  if (kind !== "file_change" || changes.length === 0) return Effect.succeed(kind === "command" && onlyReads)
  return Effect.every(changes, ({ path }) => Effect.promise(() => isOrdinaryFile(folder, path).catch(() => false)))
}
