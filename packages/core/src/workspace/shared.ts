import { constants } from "node:fs"
import { access, stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import { ABSENT, unless } from "../files/disk.ts"
import { rootMessage, StoreUnreadable } from "../store/errors.ts"

const problemWith = async (shared: string): Promise<string | undefined> => {
  const stats = await unless(ABSENT, stat(shared))
  if (stats === undefined) return "it does not exist"
  if (!stats.isDirectory()) return "it is not a folder"
  await access(shared, constants.R_OK | constants.W_OK | constants.X_OK)
  return undefined
}

/** It is never created, since that would put a local folder in the place of a mount that is absent. */
export const requireSharedFolder = (shared: string): Effect.Effect<void, StoreUnreadable> =>
  Effect.flatMap(
    Effect.promise(() => problemWith(shared).catch(rootMessage)),
    (problem) =>
      problem === undefined
        ? Effect.void
        : new StoreUnreadable({
            message: `The shared folder ${shared} cannot be used: ${problem}. Mount or create it, with write access, or give another with --shared.`,
          }),
  )
