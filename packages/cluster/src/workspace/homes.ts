import { opendir } from "node:fs/promises"
import { basename } from "node:path"
import type { Database, Homes, RunRow } from "@heddle/core/ports"
import { ABSENT, folderOf, hasCode, privateFolder, type ThreadState, worksInOwnFolder } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { mayHaveHeldFiles, mayHaveWritten } from "./evidence.ts"
import { readHomeIds } from "./homeIds.ts"
import { claimFolder, forgetFolder, readFolder, readHome } from "./records.ts"
import { gone, heldElsewhere, unmounted, writtenApart } from "./unreachable.ts"

/** It asks the disk and not a snapshot. What cannot be listed is not known to be empty. */
const lookAt = (folder: string): Effect.Effect<"absent" | "empty" | "filled"> =>
  Effect.promise(async () => {
    try {
      const entries = await opendir(folder, { bufferSize: 1 })
      return (await entries.read().finally(() => entries.close())) === null ? "empty" : "filled"
    } catch (error) {
      return hasCode(error, ABSENT) ? "absent" : "filled"
    }
  })

/**
 * A private folder that has never held anything has no home, and any runner makes it. The first home in which it
 * holds something, or may, is its home for good.
 */
export const makeHomes = (shared: string, { read, write }: Database["Type"]): Homes["Type"] => {
  const nameOf = (ownerId: string): string => basename(privateFolder(shared, ownerId))

  const survey = (thread: ThreadState) =>
    Effect.gen(function* () {
      const name = nameOf(thread.privateFolderOf)
      const folder = folderOf(shared, thread)
      const ownHomes = yield* readHomeIds(shared)
      return { thread, name, folder, ownHomes, ...(yield* read(readFolder(name, ownHomes))) }
    })
  type Survey = Effect.Effect.Success<ReturnType<typeof survey>>

  const notHere = (thread: ThreadState, home: string) =>
    Effect.flatMap(read(readHome(home)), (place) => heldElsewhere(thread.id, place))

  /** Gives the folder's home, once what is on this runner's disk is on record. */
  const settle = ({ thread, name, folder, ownHomes, home }: Survey, willFill: boolean) =>
    Effect.gen(function* () {
      const [ownHome] = ownHomes
      if (ownHome === undefined) return yield* unmounted(shared)
      if (typeof home === "string" && !ownHomes.includes(home)) return home

      const found = yield* lookAt(folder)
      const wasUsed = home === undefined ? yield* read(mayHaveHeldFiles(thread)) : home !== null
      if (wasUsed && found === "absent") return yield* gone(thread.id, folder)
      if (typeof home === "string") return home
      const claim = wasUsed || willFill || found === "filled" ? ownHome : null
      return claim === home ? null : yield* write(claimFolder(name, claim))
    })

  const confirm = (thread: ThreadState, willFill: boolean) =>
    Effect.gen(function* () {
      if (!worksInOwnFolder(thread)) return
      const found = yield* survey(thread)
      for (const run of found.home === null ? found.elsewhere : []) {
        if (yield* read(mayHaveWritten(run.run_id))) return yield* notHere(thread, run.home)
      }
      const home = yield* settle(found, willFill)
      if (home !== null && !found.ownHomes.includes(home)) return yield* notHere(thread, home)
    })

  const afterRunElsewhere = ({ thread, name, home }: Survey, run: RunRow, runHome: string) =>
    Effect.gen(function* () {
      if (home === null) {
        if (!(yield* read(mayHaveWritten(run.id)))) return "untouched" as const
        yield* write(claimFolder(name, runHome))
      }
      return yield* notHere(thread, runHome)
    })

  return {
    confirm: (thread) => confirm(thread, false),
    fill: (thread) => confirm(thread, true),

    afterRun: (thread, run) =>
      Effect.gen(function* () {
        if (!worksInOwnFolder(thread)) {
          // A snapshot written under an absent mount would vanish when that came back.
          return (yield* readHomeIds(shared)).length === 0 ? yield* unmounted(shared) : "here"
        }
        const found = yield* survey(thread)
        const away = found.elsewhere.find(({ run_id }) => run_id === run.id)
        if (away !== undefined) return yield* afterRunElsewhere(found, run, away.home)

        const home = yield* settle(found, false)
        if (home === null || found.ownHomes.includes(home)) return "here"
        if ((yield* lookAt(found.folder)) !== "filled") return yield* notHere(thread, home)
        return yield* writtenApart(found.folder, yield* read(readHome(home)))
      }),

    made: (threadId) =>
      Effect.gen(function* () {
        const [ownHome] = yield* readHomeIds(shared)
        if (ownHome === undefined) return yield* unmounted(shared)
        // A runner that died while making this fork may have left a record.
        yield* write(Effect.zipRight(forgetFolder(nameOf(threadId)), claimFolder(nameOf(threadId), ownHome)))
      }),

    removed: (threadId) => Effect.asVoid(write(forgetFolder(nameOf(threadId)))),
  }
}
