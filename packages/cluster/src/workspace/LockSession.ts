/**
 * The one connection that holds all the folder locks of a process, as advisory locks. Nothing on it ever waits for a
 * lock, so one folder cannot hold up another. Whatever is asked of it while a round trip is under way shares the next.
 */
import { setImmediate as nextTurn } from "node:timers/promises"
import type { Statement } from "@effect/sql/Statement"
import type { QueryResult } from "pg"
import type { Connection } from "../postgres/Connection.ts"
import { sql } from "../postgres/dialect.ts"
import { isConnectionLoss } from "../postgres/errors.ts"
import { deleteEnded, insertOccupants, type Occupant, type OccupantRow, selectRelated } from "./records.ts"

/** PostgreSQL ends the session of a process that has been silent for this long, and so frees its locks. */
const SILENCE_MS = 5_000
const BEAT_MS = 1_000
/** The holder gives up this much sooner, so that its work has stopped by then. */
const MARGIN_MS = 500

/** Each key has a lock, and a gate. Both are refused while another session holds the gate. */
export interface Lock {
  readonly key: string
  readonly kind: "shared" | "exclusive" | "gate"
}

/** What is done in one round trip, in this order. */
export interface Round {
  readonly enter: Array<OccupantRow>
  /** Runs whose rows are removed if they have ended. */
  readonly forget: Array<string>
  readonly unlock: Array<Lock>
  readonly tryLock: Array<Lock>
  /** Places whose occupants are read once the locks have been tried. */
  readonly lookAt: Array<string>
}

export interface Answer {
  /** One for each of `tryLock`. */
  readonly taken: ReadonlyArray<boolean>
  /** They include those of every place that the round looked at. */
  readonly occupants: ReadonlyArray<Occupant>
  /** Set if `enter` was not stored. */
  readonly notEntered: unknown
}

const tableOf = (locks: ReadonlyArray<Lock>) => sql`
  unnest(${locks.map(({ key }) => key)}::text[], ${locks.map(({ kind }) => kind)}::text[]) given (key, kind)`

const LOCK_ID = sql.literal("hashtextextended(key, (kind = 'gate')::int)")

const tryLocks = (locks: ReadonlyArray<Lock>) => sql<{ taken: 0 | 1 }>`
  SELECT CASE WHEN NOT pg_try_advisory_xact_lock_shared(hashtextextended(key, 1)) THEN false
    WHEN kind = 'shared' THEN pg_try_advisory_lock_shared(${LOCK_ID}) ELSE pg_try_advisory_lock(${LOCK_ID}) END AS taken
  FROM ${tableOf(locks)}`

const unlock = (locks: ReadonlyArray<Lock>) => sql`
  SELECT count(CASE kind WHEN 'shared' THEN pg_advisory_unlock_shared(${LOCK_ID}) ELSE pg_advisory_unlock(${LOCK_ID}) END)
  FROM ${tableOf(locks)}`

/** Its timers are real ones, as the server's are. */
export class LockSession {
  /** Each is called once the locks may be another's. */
  readonly onLoss = new Set<() => void>()
  readonly ended: Promise<void>
  readonly #connection: Connection
  #loss: { readonly cause: unknown } | null = null
  #heldUntil = performance.now() + SILENCE_MS - MARGIN_MS
  #next: { readonly round: Round; readonly answer: Promise<Answer> } | undefined
  #last: Promise<unknown>

  constructor(connection: Connection) {
    this.#connection = connection
    this.ended = connection.ended
    connection.onBreak = this.#lose
    const settings = `SET idle_session_timeout = ${SILENCE_MS}; SET statement_timeout = 0; SET lock_timeout = 0`
    this.#last = this.#query(settings).catch(this.#lose)
    const beat = setInterval(() => this.#query("SELECT 1").catch(this.#lose), BEAT_MS).unref()
    void this.ended.then(() => clearInterval(beat))
    this.#watch()
  }

  /** Why the locks may be another's by now, or null. */
  get loss(): { readonly cause: unknown } | null {
    // After a pause, work can go on before the timer fires.
    if (performance.now() > this.#heldUntil)
      this.#lose(new Error(`this runner and the database were out of touch for ${SILENCE_MS / 1000} s`))
    return this.#loss
  }

  /** Adds to the next round. It rejects only if the session is lost. */
  async ask({ enter = [], forget = [], unlock = [], tryLock = [], lookAt = [] }: Partial<Round>): Promise<Answer> {
    this.#next ??= this.#plan()
    const { round, answer } = this.#next
    const first = round.tryLock.length
    round.enter.push(...enter)
    round.forget.push(...forget)
    round.unlock.push(...unlock)
    round.tryLock.push(...tryLock)
    round.lookAt.push(...lookAt)
    const { taken, occupants, notEntered } = await answer
    const own = taken.slice(first, first + tryLock.length)
    return { taken: own, occupants, notEntered: enter.length > 0 ? notEntered : undefined }
  }

  #plan() {
    const round: Round = { enter: [], forget: [], unlock: [], tryLock: [], lookAt: [] }
    const answer = this.#last
      .then(() => nextTurn())
      .then(() => {
        this.#next = undefined
        return this.#send(round)
      })
    // After a failure, nobody knows which locks are held.
    this.#last = answer.catch(this.#lose)
    return { round, answer }
  }

  /** Each statement is a transaction, so what a holder wrote is there before its lock is free. */
  async #send(round: Round): Promise<Answer> {
    const run = async <Item, Row>(statement: (items: Array<Item>) => Statement<Row>, items: Array<Item>) => {
      const rows: ReadonlyArray<Row> = items.length === 0 ? [] : (await this.#query(...statement(items).compile())).rows
      return rows
    }
    // A write that the server refuses, as on a full disk, leaves the locks as they are.
    const refusal = (cause: unknown) => (isConnectionLoss(cause) ? Promise.reject(cause) : cause)
    const [notEntered, , , taken, occupants] = await Promise.all([
      run(insertOccupants, round.enter).then(() => undefined, refusal),
      run(deleteEnded, round.forget).catch(refusal),
      run(unlock, round.unlock),
      run(tryLocks, round.tryLock),
      run(selectRelated, round.lookAt),
    ])
    return { taken: taken.map((row) => row.taken === 1), occupants, notEntered }
  }

  /** An answer shows that the locks were held when it was asked for. */
  async #query(text: string, values?: ReadonlyArray<unknown>): Promise<QueryResult> {
    if (this.loss !== null) throw this.loss.cause
    const askedAt = performance.now()
    const result = await this.#connection.send(text, values)
    if (this.loss === null) this.#heldUntil = askedAt + SILENCE_MS - MARGIN_MS
    return result
  }

  #watch(): void {
    if (this.loss === null) setTimeout(() => this.#watch(), this.#heldUntil - performance.now()).unref()
  }

  readonly #lose = (cause: unknown): void => {
    if (this.#loss !== null) return
    this.#loss = { cause }
    for (const stop of this.onLoss) stop()
    // The connection stays while the work stops, in case the locks still hold.
    setTimeout(() => this.#connection.destroy(cause), MARGIN_MS).unref()
  }
}
