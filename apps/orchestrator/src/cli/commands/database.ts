import * as Effect from "effect/Effect"
import { isDatabaseUrl } from "../../config/databaseUrl.ts"
import { UsageError } from "../errors.ts"
import { path, text } from "../syntax/parameters.ts"

export const database = text("database", "URL", "A PostgreSQL store, postgres://… (default: HEDDLE_DATABASE)")
/** It is taken so that the refusal can say what to do instead. */
export const refusedDatabase = text("database", "URL", "Refused: on PostgreSQL, use pg_dump and pg_restore")
export const shared = path("shared", "DIR", "Where snapshots and private folders are (default: the data folder)")

/** The error does not repeat the URL: where the password is in a malformed one cannot be told. */
export const checkedUrl = (url: string, source: string): Effect.Effect<string, UsageError> =>
  isDatabaseUrl(url)
    ? Effect.succeed(url)
    : new UsageError({
        message: `${source} takes a URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE. Percent-encode any / ? # or @ in a password.`,
      })

/** Undefined means SQLite. A blank variable counts as none, but a blank option is a mistake. */
export const databaseUrlOf = (input: {
  readonly database: string | undefined
}): Effect.Effect<string | undefined, UsageError> =>
  Effect.suspend(() => {
    if (input.database !== undefined) return checkedUrl(input.database, "--database")
    const inherited = process.env.HEDDLE_DATABASE?.trim()
    return inherited ? checkedUrl(inherited, "HEDDLE_DATABASE") : Effect.succeed(undefined)
  })
