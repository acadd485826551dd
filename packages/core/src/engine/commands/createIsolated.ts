import { type CreateThread, type HeddleError, InvalidRequest } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Settings } from "../../Settings.ts"
import type { Database } from "../../store/Database.ts"
import type { Committed } from "../../thread/Owner.ts"
import { Owners } from "../../thread/Owners.ts"
import { withCopy } from "../../workspace/isolate.ts"
import type { Occupancy } from "../../workspace/Occupancy.ts"
import { originalOfFolder } from "../../workspace/original.ts"
import type { Snapshots } from "../../workspace/Snapshots.ts"

/** Starts a thread in a copy of `worktreePath`. The caller has judged the command, and so knows that its id is free. */
export const createIsolated = (
  command: CreateThread,
  fingerprint: string,
): Effect.Effect<Committed, HeddleError, Database | Owners | Occupancy | Snapshots | Settings> =>
  Effect.gen(function* () {
    const { threadId, commandId, worktreePath, baseRef } = command
    if (worktreePath === undefined) {
      const message = 'worktreePath: workspace "isolated" makes a copy of a folder. Give that folder.'
      return yield* new InvalidRequest({ field: "worktreePath", message })
    }
    const owners = yield* Owners
    return yield* withCopy(threadId, originalOfFolder(threadId, worktreePath, baseRef), (copy) =>
      owners.submit(threadId, { type: "create", command, copy }, { commandId, fingerprint }),
    )
  })
