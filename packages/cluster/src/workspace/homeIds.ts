import { mkdir, readdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { fromText, rootMessage, StoreUnreadable, syncFolder } from "@heddle/core/ports"
import * as Effect from "effect/Effect"

const ID = /^[0-9a-f-]{36}$/

const idsIn = (shared: string): string => join(shared, "homes")

/**
 * The ids that a data or shared folder goes by, read anew since a mount can come and go. It has none if it is out of
 * reach, and several if two runners began it at once, or other runners' folders were copied into it.
 */
export const readHomeIds = (shared: string): Effect.Effect<ReadonlyArray<string>> =>
  Effect.promise(() => readdir(idsIn(shared)).catch(() => [])).pipe(
    Effect.map((names) => names.filter((name) => ID.test(name)).sort()),
  )

export const addHomeId = (shared: string, id: string): Effect.Effect<void, StoreUnreadable> =>
  Effect.tryPromise({
    try: async () => {
      await mkdir(idsIn(shared), { recursive: true, mode: 0o700 })
      await writeFile(join(idsIn(shared), id), "", { mode: 0o600 })
      for (const folder of [idsIn(shared), shared]) await syncFolder(fromText(folder))
    },
    catch: (failure) =>
      new StoreUnreadable({
        message: `${idsIn(shared)} cannot be written: ${rootMessage(failure)}. Check its disk and permissions.`,
      }),
  })
