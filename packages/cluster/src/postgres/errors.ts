import { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import { DataFolderLocked, type StoreOpenError, StoreTooNew, StoreUnreadable } from "@heddle/core/ports"
import { DatabaseError } from "pg"

/** The SQLSTATE, if the server itself gave the error. */
export const stateOf = (failure: unknown): string | undefined =>
  failure instanceof DatabaseError ? failure.code : undefined

/** Connection exceptions, a server that stops, and a transaction that was idle for too long. */
const SESSION_ENDED = /^(08|57P|25P03)/

export const isConnectionLoss = (failure: unknown): boolean => SESSION_ENDED.test(stateOf(failure) ?? "08")

export const isNotSqlError = <E>(error: E): error is Exclude<E, SqlError> => !(error instanceof SqlError)

export const isRefusal = (failure: unknown): failure is StoreOpenError =>
  failure instanceof DataFolderLocked || failure instanceof StoreTooNew || failure instanceof StoreUnreadable

const causeOf = (failure: unknown): string => {
  // Node gives one of these, with no message, for a name that has several addresses.
  if (failure instanceof AggregateError) return failure.errors.map(causeOf).join(", ")
  return failure instanceof Error ? failure.message : String(failure)
}

const remedies: Readonly<Record<string, string>> = {
  "28000": "Check the user in the URL, and the server's pg_hba.conf.",
  "28P01": "Check the user and the password in the URL.",
  "3D000": "Create the database, or name another.",
  "3F000": "Create a schema for the user, or set its search_path.",
  "42501": "The user needs the CREATE privilege on its schema, and must own Heddle's tables.",
  "25006": "Name the primary server, not a standby.",
  "53300": "Raise the server's max_connections.",
}

/** The client finds this out by itself, so it has no SQLSTATE. */
const NO_PASSWORD = /client password must be a/

const explain = (database: string, failure: unknown): string => {
  if (isRefusal(failure)) return failure.message
  const state = stateOf(failure)
  if (state === "53100") return `The disk of ${database} is full, so nothing was stored. Make room, and try again.`
  if (NO_PASSWORD.test(causeOf(failure)))
    return `Cannot use ${database}: it asks for a password. Set PGPASSWORD, or put the password in the URL.`
  if (isConnectionLoss(failure))
    return `Cannot reach ${database}: ${causeOf(failure)}. Check the URL, and that the server is running.`
  return `Cannot use ${database}: ${causeOf(failure)}. ${remedies[state ?? ""] ?? "See the server's log."}`
}

export const openError = (database: string, failure: unknown): StoreOpenError =>
  isRefusal(failure) ? failure : new StoreUnreadable({ message: explain(database, failure) })

export const storageFailure = (database: string, failure: unknown): StorageFailed =>
  failure instanceof StorageFailed ? failure : new StorageFailed({ message: explain(database, failure) })
