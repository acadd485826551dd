import { setTimeout as sleep } from "node:timers/promises"
import { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import { type Database, Session, type Transaction } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { firstMark, type Mark, NOT_NULL_VIOLATION, PUT_MARK, wasStored } from "./commitMarks.ts"
import { isConnectionLoss, stateOf, storageFailure } from "./errors.ts"
import { BEGIN_WRITE, WRITE_LOCK } from "./locks.ts"
import { migrations } from "./migrations.ts"
import { Pipeline } from "./Pipeline.ts"
import { type Lease, RETRY_MS, type Server } from "./Server.ts"
import type { Tenure } from "./Tenure.ts"

/** Writes have their own, so that they never queue behind reads. */
const READ_CONNECTIONS = 6
const WRITE_CONNECTIONS = 3

const MOST_ATTEMPTS = 3
const DEADLOCK = "40P01"

/** Why a transaction stored nothing. */
interface Setback {
  readonly cause: unknown
  readonly mayPass: boolean
}

interface Begun {
  readonly session: Session["Type"]
  /** Gives null if the database did as it was asked. It rejects only if nobody can tell. */
  readonly end: (commit: boolean) => Promise<Setback | null>
}

const setbackOf = ({ failure }: Pipeline): Setback | null =>
  failure && { cause: failure.cause, mayPass: isConnectionLoss(failure.cause) || stateOf(failure.cause) === DEADLOCK }

const isNotSqlError = <E>(error: E): error is Exclude<E, SqlError> => !(error instanceof SqlError)

const transaction =
  (server: Server, begin: () => Promise<Begun>): Transaction =>
  (work) =>
    Effect.gen(function* () {
      const explained = (failure: unknown) => storageFailure(server.name, failure)
      for (let attempt = 1; ; attempt += 1) {
        const { session, end } = yield* Effect.tryPromise({ try: begin, catch: explained })
        const exit = yield* Effect.exit(Effect.provideService(work, Session, session))
        const setback = yield* Effect.tryPromise({ try: () => end(Exit.isSuccess(exit)), catch: explained })
        if (setback === null)
          return yield* Effect.mapError(exit, (error) => (isNotSqlError(error) ? error : explained(error)))
        if (!setback.mayPass || attempt === MOST_ATTEMPTS) return yield* explained(setback.cause)
      }
    }).pipe(Effect.uninterruptible)

const beginRead = ({ link, release }: Lease): Begun => {
  const pipeline = new Pipeline(link, "read")
  void pipeline.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
  return {
    session: pipeline.session,
    end: async () => {
      // Nothing depends on the answer, so the next transaction can queue behind it.
      const setback = setbackOf(pipeline)
      void pipeline.send("COMMIT")
      release()
      return setback
    },
  }
}

/** Without a tenure, every write fails. */
export const makeDatabase = (server: Server, tenure: Tenure | null): Database["Type"] => {
  const leaseForRead = server.pool(READ_CONNECTIONS)
  const leaseForWrite = server.pool(WRITE_CONNECTIONS)
  const freeMarks: Array<Mark> = []
  let giveUpAt = Number.POSITIVE_INFINITY

  const findOutcome = async (mark: Mark): Promise<boolean> => {
    while (!server.isClosed && performance.now() < giveUpAt) {
      const stored = await leaseForWrite()
        .then(({ link, release }) => wasStored(link, mark).finally(release))
        .catch(() => null)
      if (stored !== null) return stored
      await sleep(RETRY_MS)
    }
    throw new StorageFailed({
      message: `Heddle stopped while ${server.name} was away, and cannot tell whether this was stored. Send the command again with the same id.`,
    })
  }

  const beginWrite = (lock: string) => async (): Promise<Begun> => {
    if (tenure === null) throw new StorageFailed({ message: `This process only reads ${server.name}.` })
    const { link, release } = await server.patiently(() => {
      tenure.check()
      return leaseForWrite()
    })
    const mark = freeMarks.pop() ?? firstMark()
    const pipeline = new Pipeline(link, "write")
    void pipeline.send(`${BEGIN_WRITE}; SELECT ${lock}(${WRITE_LOCK})`)
    void pipeline.send(PUT_MARK, [mark.writer, mark.number, tenure.holder, migrations.length])

    const end = async (wanted: boolean): Promise<Setback | null> => {
      const commits = wanted && pipeline.failure === null
      // A COMMIT that follows a failed statement rolls back.
      await pipeline.send(commits ? "COMMIT" : "ROLLBACK")
      release()
      const { failure } = pipeline
      if (failure !== null && commits && link.isBroken) return (await findOutcome(mark)) ? null : setbackOf(pipeline)
      if (!link.isBroken) freeMarks.push({ ...mark, number: mark.number + 1 })
      if (failure?.text !== PUT_MARK || stateOf(failure.cause) !== NOT_NULL_VIOLATION) return setbackOf(pipeline)
      tenure.renew()
      return { cause: new Error("another Heddle has taken it over"), mayPass: true }
    }
    return { session: pipeline.session, end }
  }

  return {
    read: transaction(server, () => server.patiently(leaseForRead).then(beginRead)),
    write: transaction(server, beginWrite("pg_advisory_xact_lock_shared")),
    writeAlone: transaction(server, beginWrite("pg_advisory_xact_lock")),
    windDown: Effect.sync(() => {
      giveUpAt = performance.now() + server.patienceMs
    }),
    // That is autovacuum's work.
    dropOldVersions: Effect.succeed(true),
  }
}
