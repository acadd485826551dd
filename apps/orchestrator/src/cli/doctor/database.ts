import { resolve } from "node:path"
import type { SetupCheck } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { withoutPassword } from "../../config/databaseUrl.ts"
import { markIn } from "../connection/store.ts"
import type { Failure } from "../errors.ts"

const verdict = (name: string, detail: string, check: Effect.Effect<unknown, Failure>) =>
  Effect.match(check, {
    onSuccess: (): SetupCheck => ({ name, status: "ok", detail }),
    onFailure: ({ message }): SetupCheck => ({ name, status: "error", detail: message }),
  })

const checkDatabase = (url: string) =>
  Effect.gen(function* () {
    const { hasStore } = yield* Effect.promise(() => import("@heddle/cluster/postgres/layer"))
    const probed = yield* Effect.either(hasStore(url))
    const isEmpty = probed._tag === "Right" && !probed.right
    return yield* verdict("Database", `${withoutPassword(url)}${isEmpty ? " (empty until first use)" : ""}`, probed)
  })

const checkShared = (shared: string) =>
  Effect.gen(function* () {
    const { requireSharedFolder } = yield* Effect.promise(() => import("@heddle/core/sharedFolder"))
    return yield* verdict("Shared folder", shared, requireSharedFolder(shared))
  })

export interface GivenBacking {
  readonly url: string | undefined
  readonly shared: string | undefined
}

/** None for SQLite. A database that only the data folder's mark names is not reached: the mark has no password. */
export const checkBacking = (data: string, given: GivenBacking): Effect.Effect<ReadonlyArray<SetupCheck>> =>
  Effect.gen(function* () {
    const mark = yield* markIn(data)
    const checks: Array<SetupCheck> = []
    if (given.url !== undefined) checks.push(yield* checkDatabase(given.url))
    else if (mark !== undefined) {
      const remedy = "Give --database to check it."
      checks.push({ name: "Database", status: "warning", detail: `${mark.database}, when last served.`, remedy })
    }
    const shared = given.shared ?? mark?.shared
    return shared === undefined ? checks : [...checks, yield* checkShared(resolve(shared))]
  }).pipe(
    Effect.catchAll(({ message }) =>
      Effect.succeed<Array<SetupCheck>>([{ name: "Database", status: "error", detail: message }]),
    ),
  )
