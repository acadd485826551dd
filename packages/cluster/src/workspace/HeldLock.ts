import type { Statement } from "@effect/sql/Statement"
import type { Lease } from "../postgres/Server.ts"

/** PostgreSQL ends the transaction of a runner that has been silent for this long, and so frees its locks. */
const LEASE_MS = 5_000
const BEAT_MS = 1_000
/** The holder gives up this much sooner, so that its work has stopped by then. */
const MARGIN_MS = 500

const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = ${LEASE_MS};
  SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0`

/** One transaction that holds advisory locks. Its timers are real ones, as the server's are. */
export class HeldLock {
  readonly #connection: Lease
  readonly #lost = new AbortController()
  #heldUntil = Number.POSITIVE_INFINITY
  #beat: NodeJS.Timeout | undefined
  #expiry: NodeJS.Timeout | undefined
  #finishing = false
  #released = false

  constructor(connection: Lease) {
    this.#connection = connection
    connection.link.onBreak = this.#lose
  }

  /** Aborted, with the cause, once the locks may be another's. */
  get lost(): AbortSignal {
    // After a pause, work can go on before the timer fires.
    if (performance.now() > this.#heldUntil) this.#expire()
    return this.#lost.signal
  }

  /** Waits for the locks that the statements take, and gives the rows of the last. It takes one round trip. */
  async take<Row>(statements: ReadonlyArray<Statement<unknown>>): Promise<ReadonlyArray<Row>> {
    const askedAt = performance.now()
    const results = await Promise.all([this.#connection.link.send(BEGIN), ...this.#send(statements)])
    // After a wait, there is no telling when the lease began.
    if (performance.now() - askedAt > BEAT_MS) await this.#renew()
    else this.#extend(askedAt)
    return results.at(-1)?.rows ?? []
  }

  /** Runs the statements and frees the locks. It fails if they were not held throughout. */
  async finish(statements: ReadonlyArray<Statement<unknown>>): Promise<void> {
    this.lost.throwIfAborted()
    this.#finishing = true
    clearTimeout(this.#beat)
    await Promise.all([...this.#send(statements), this.#connection.link.send("COMMIT")])
    this.#release(false)
  }

  /** Closing the connection frees the locks, whatever state it is in. */
  abandon(): void {
    this.#release(true)
  }

  #send(statements: ReadonlyArray<Statement<unknown>>) {
    return statements.map((statement) => this.#connection.link.send(...statement.compile()))
  }

  async #renew(): Promise<void> {
    const askedAt = performance.now()
    await this.#connection.link.send("SELECT 1")
    this.#extend(askedAt)
  }

  #extend(from: number): void {
    if (this.#released || this.#lost.signal.aborted) return
    this.#heldUntil = from + LEASE_MS - MARGIN_MS
    clearTimeout(this.#expiry)
    this.#expiry = setTimeout(this.#expire, this.#heldUntil - performance.now())
    if (!this.#finishing) this.#beat = setTimeout(() => this.#renew().catch(this.#lose), BEAT_MS)
  }

  readonly #expire = (): void =>
    this.#lose(new Error(`this runner and the database were out of touch for ${LEASE_MS / 1000} s`))

  readonly #lose = (cause: unknown): void => {
    this.#lost.abort(cause)
    // Otherwise the connection stays until the work has stopped, in case the locks still hold.
    if (this.#finishing) this.abandon()
  }

  #release(close: boolean): void {
    if (this.#released) return
    this.#released = true
    clearTimeout(this.#beat)
    clearTimeout(this.#expiry)
    const { link, release } = this.#connection
    link.onBreak = null
    if (close) link.destroy()
    release()
  }
}
