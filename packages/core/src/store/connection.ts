import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { rootMessage, StoreUnreadable } from "./errors.ts"

export const unreadable = (filename: string, failure: unknown): StoreUnreadable =>
  new StoreUnreadable({
    message: `Cannot open ${filename}: ${rootMessage(failure)}. Check the folder and its permissions, or choose another data folder.`,
  })

/** Opens a SQLite file without writing to it. */
export const connect = (
  filename: string,
  readonly: boolean,
): Effect.Effect<SqliteClient.SqliteClient, StoreUnreadable, Scope.Scope> =>
  SqliteClient.make({ filename, readonly, disableWAL: true, prepareCacheSize: 500 }).pipe(
    Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make),
    Effect.catchAllDefect((defect) => Effect.fail(unreadable(filename, defect))),
  )
