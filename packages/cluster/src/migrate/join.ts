import { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import { Database, rootMessage, Session, type Transaction } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const isNotSqlError = <E>(error: E): error is Exclude<E, SqlError> => !(error instanceof SqlError)

/** The store as the transaction at hand sees it, for work that would begin transactions of its own. */
export const joinTransaction = (database: Database["Type"]): Effect.Effect<Layer.Layer<Database>, never, Session> =>
  Effect.map(Session, (session) => {
    const joined: Transaction = (work) =>
      Effect.mapError(Effect.provideService(work, Session, session), (error) =>
        isNotSqlError(error) ? error : new StorageFailed({ message: rootMessage(error) }),
      )
    return Layer.succeed(Database, { ...database, read: joined, write: joined, writeAlone: joined })
  })
