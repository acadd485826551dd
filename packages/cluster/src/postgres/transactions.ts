/** The store's transactions. Each is tried again if it has stored nothing for a reason that may pass. */
import { setTimeout as sleep } from "node:timers/promises"
import { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import { type Database, SqlExecutor, type Transaction } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { QueryResult } from "pg"
import type { Connection } from "./Connection.ts"
import { atMost, type Borrow, type Borrowed, type Connections, RETRY_MS } from "./Connections.ts"
import { firstMark, type Mark, NOT_NULL_VIOLATION, PUT_MARK, wasStored } from "./commitMarks.ts"
import { dialect, sql } from "./dialect.ts"
import { isConnectionLoss, isNotSqlError, stateOf, storageFailure } from "./errors.ts"
import { BEGIN_WRITE, WRITE_LOCK } from "./locks.ts"
import { migrations } from "./migrations.ts"
import type { StoreLock } from "./StoreLock.ts"

export const STORE_CONNECTIONS = 4

/** Neither kind can take every connection, so slow reads never stop the writes, nor blocked writes the reads. */
const MOST_READING = STORE_CONNECTIONS - 1
const MOST_WRITING = 2

const MOST_ATTEMPTS = 3

/** A deadlock, and the failure of another read in the same transaction. */
const PASSING_STATES: ReadonlyArray<string | undefined> = ["40P01", "25P02"]

/** The statements that the server has answered with no columns. The first use of each is waited for, to learn that. */
const rowless = new Set<string>()

/** It bounds the memory that unanswered statements hold. */
const MOST_UNANSWERED = 64

/** The statements of one read or write. Only those that give rows are waited for, so most writes take one round trip. */
export class Statements {
  /** The first. Every later statement fails too, because the transaction is aborted. */
  failure: { readonly cause: unknown; readonly text: string } | null = null
  readonly #connection: Connection
  readonly #mostUnanswered: number

  /** The end of a read is not waited for, so each of its statements is. */
  constructor(connection: Connection, kind: "read" | "write") {
    this.#connection = connection
    this.#mostUnanswered = kind === "write" ? MOST_UNANSWERED : 0
  }

  /** Gives null if it failed. */
  send(text: string, values?: ReadonlyArray<unknown>): Promise<QueryResult | null> {
    return this.#connection.send(text, values).catch((cause) => {
      this.failure ??= { cause, text }
      return null
    })
  }

  readonly executor: SqlExecutor["Type"] = {
    sql,
    dialect,
    run: (statement) =>
      Effect.suspend(() => {
        const [text, values] = statement.compile()
        const answer = this.send(text, values)
        const hasRoom = this.#connection.sent - this.#connection.answered < this.#mostUnanswered
        if (hasRoom && rowless.has(text)) return Effect.succeed([])
        return Effect.flatMap(
          Effect.promise(() => answer),
          (result) => {
            if (result === null) return new SqlError({ cause: this.failure?.cause })
            if (result.fields.length === 0) rowless.add(text)
            return Effect.succeed(result.rows)
          },
        )
      }),
  }
}

/** Why a transaction stored nothing. */
interface Setback {
  readonly cause: unknown
  readonly mayPass: boolean
}

interface Begun {
  readonly executor: SqlExecutor["Type"]
  /** Gives null if the database did as it was asked. It rejects only if nobody can tell. */
  readonly end: (commit: boolean) => Promise<Setback | null>
}

type Begin = (attempt: number) => Promise<Begun>

const setbackOf = ({ failure }: Statements): Setback | null =>
  failure && {
    cause: failure.cause,
    mayPass: isConnectionLoss(failure.cause) || PASSING_STATES.includes(stateOf(failure.cause)),
  }

const transaction =
  ({ database }: Connections, begin: Begin): Transaction =>
  (work) =>
    Effect.gen(function* () {
      const explained = (failure: unknown) => storageFailure(database, failure)
      for (let attempt = 1; ; attempt += 1) {
        const { executor, end } = yield* Effect.tryPromise({ try: () => begin(attempt), catch: explained })
        const exit = yield* Effect.exit(Effect.provideService(work, SqlExecutor, executor))
        const setback = yield* Effect.tryPromise({ try: () => end(Exit.isSuccess(exit)), catch: explained })
        if (setback === null)
          return yield* Effect.mapError(exit, (error) => (isNotSqlError(error) ? error : explained(error)))
        if (!setback.mayPass || attempt === MOST_ATTEMPTS) return yield* explained(setback.cause)
      }
    }).pipe(Effect.uninterruptible)

/** A transaction that only reads, and how many reads have yet to end in it. */
interface ReadGroup {
  readers: number
  readonly begun: Promise<Borrowed>
}

/**
 * A read has a transaction to itself while there is a connection for it, so that a slow one holds up no other. Those
 * that have to wait share the next, and so their round trips. It begins after the last of them was asked for, so each
 * sees all that was committed before it.
 */
const groupedReads = (borrow: Borrow): Begin => {
  let groups = 0
  let waiting: ReadGroup | undefined

  const begin = async (isWaiting: () => boolean): Promise<Borrowed> => {
    const borrowed = await borrow().finally(() => {
      if (isWaiting()) waiting = undefined
    })
    const { connection } = borrowed
    connection.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").catch((cause) => connection.destroy(cause))
    return borrowed
  }
  const startGroup = (): ReadGroup => {
    const group: ReadGroup = { readers: 0, begun: begin(() => waiting === group) }
    groups += 1
    group.begun.catch(() => groups--)
    return group
  }

  return async (attempt) => {
    // One read's fault fails the others, which then try again alone.
    const shares = attempt === 1 && groups >= MOST_READING
    const group = (shares && waiting) || startGroup()
    if (shares) waiting = group
    group.readers += 1
    const { connection, giveBack } = await group.begun
    const statements = new Statements(connection, "read")
    const end = async (): Promise<Setback | null> => {
      const setback = setbackOf(statements)
      group.readers -= 1
      if (group.readers > 0) return setback
      // Nothing depends on the answer, so the next transaction can queue behind it.
      void statements.send("COMMIT")
      groups -= 1
      giveBack()
      return setback
    }
    return { executor: statements.executor, end }
  }
}

/** Without the store's lock, every write fails. */
export const makeDatabase = (connections: Connections, pool: Borrow, storeLock: StoreLock | null): Database["Type"] => {
  const { database } = connections
  const borrowToRead = atMost(MOST_READING, pool)
  const borrowToWrite = atMost(MOST_WRITING, pool)
  const freeMarks: Array<Mark> = []
  let giveUpAt = Number.POSITIVE_INFINITY

  const findOutcome = async (mark: Mark): Promise<boolean> => {
    while (!connections.isClosed && performance.now() < giveUpAt) {
      const stored = await borrowToWrite()
        .then(({ connection, giveBack }) => wasStored(connection, mark).finally(giveBack))
        .catch(() => null)
      if (stored !== null) return stored
      await sleep(RETRY_MS)
    }
    throw new StorageFailed({
      message: `Heddle stopped while ${database} was away, and cannot tell whether this was stored. Send the command again with the same id.`,
    })
  }

  const beginWrite = (lock: string) => async (): Promise<Begun> => {
    if (storeLock === null) throw new StorageFailed({ message: `This process only reads ${database}.` })
    const { connection, giveBack } = await connections.retrying(() => {
      storeLock.check()
      return borrowToWrite()
    })
    const mark = freeMarks.pop() ?? firstMark()
    const statements = new Statements(connection, "write")
    void statements.send(`${BEGIN_WRITE}; SELECT ${lock}(${WRITE_LOCK})`)
    void statements.send(PUT_MARK, [mark.writer, mark.number, storeLock.holder, migrations.length])

    const end = async (wanted: boolean): Promise<Setback | null> => {
      const commits = wanted && statements.failure === null
      // A COMMIT that follows a failed statement rolls back.
      await statements.send(commits ? "COMMIT" : "ROLLBACK")
      giveBack()
      const { failure } = statements
      if (failure !== null && commits && connection.isBroken)
        return (await findOutcome(mark)) ? null : setbackOf(statements)
      if (!connection.isBroken) freeMarks.push({ ...mark, number: mark.number + 1 })
      if (failure?.text !== PUT_MARK || stateOf(failure.cause) !== NOT_NULL_VIOLATION) return setbackOf(statements)
      storeLock.renew()
      return { cause: new Error("another Heddle has taken it over"), mayPass: true }
    }
    return { executor: statements.executor, end }
  }

  return {
    read: transaction(
      connections,
      groupedReads(() => connections.retrying(borrowToRead)),
    ),
    write: transaction(connections, beginWrite("pg_advisory_xact_lock_shared")),
    writeAlone: transaction(connections, beginWrite("pg_advisory_xact_lock")),
    windDown: Effect.sync(() => {
      giveUpAt = performance.now() + connections.patienceMs
    }),
    // That is autovacuum's work.
    dropOldVersions: Effect.succeed(true),
  }
}
