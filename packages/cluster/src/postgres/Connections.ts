/**
 * A process has at most eight connections, and no user of one waits for another:
 *
 *     4  the store's reads and writes, and a runner's claims    transactions.ts, client.ts
 *     1  the lock that lets it write                            StoreLock.ts
 *     1  all its locks on folders                               workspace/LockSession.ts
 *     1  a runner's leases                                      client.ts
 *     1  the question whether a silent connection is at work    here
 */
import { setTimeout as sleep } from "node:timers/promises"
import { type StoreOpenError, StoreUnreadable } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Client, type ClientBase, type ClientConfig, Pool } from "pg"
import { Connection } from "./Connection.ts"
import { isConnectionLoss, openError, stateOf } from "./errors.ts"
import { resultTypes } from "./values.ts"

/** How long a server may be away, or silent, before work fails. */
export const PATIENCE_MS = 5000
export const RETRY_MS = 100
const IDLE_CONNECTION_MS = 60_000

/** A password with a bare `/`, `?` or `#` would be read in part as the host or the database, which errors name. */
const WELL_FORMED = /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/

const nameOf = (config: ClientConfig): string => {
  const malformed = (cause: string) => new StoreUnreadable({ message: `The database URL cannot be used: ${cause}.` })
  const form = "write it as postgres://user:password@host:port/database, with special characters percent-encoded"
  if (!WELL_FORMED.test(config.connectionString ?? "")) throw malformed(form)
  try {
    const { database, host, port } = new Client(config)
    return `the PostgreSQL database "${database}" at ${host}:${port}`
  } catch (failure) {
    // It reads the certificates that the URL names.
    throw malformed(failure instanceof Error && "path" in failure ? failure.message : form)
  }
}

/** A connection of a pool, which is its user's alone until `giveBack`. */
export interface Borrowed {
  readonly connection: Connection
  readonly giveBack: () => void
}

export type Borrow = () => Promise<Borrowed>

/** Lets one kind of work have only so many connections of a pool at a time, in order of arrival. */
export const atMost = (most: number, borrow: Borrow): Borrow => {
  const waiting: Array<() => void> = []
  let free = most
  const passOn = (): void => {
    if (waiting.length === 0) free += 1
    waiting.shift()?.()
  }
  return async () => {
    if (free > 0) free -= 1
    else await new Promise<void>((resume) => waiting.push(resume))
    try {
      const { connection, giveBack } = await borrow()
      return { connection, giveBack: () => [giveBack(), passOn()] }
    } catch (failure) {
      passOn()
      throw failure
    }
  }
}

/** Makes, watches and closes connections to one database. Its times are real ones, whichever clock the engine has. */
export class Connections {
  /** The database's name for messages. It holds no password. */
  readonly database: string
  readonly patienceMs: number
  isClosed = false
  readonly #config: ClientConfig
  readonly #open = new Map<ClientBase, Connection>()
  readonly #pools: Array<Pool> = []
  #watch: NodeJS.Timeout | undefined
  #outage: { readonly since: number; last: number } | null = null

  constructor(url: string, patienceMs: number, applicationName = "heddle") {
    this.#config = {
      connectionString: url,
      fallback_application_name: applicationName,
      connectionTimeoutMillis: patienceMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      pipeline: true,
      types: resultTypes,
    }
    this.database = nameOf(this.#config)
    this.patienceMs = patienceMs
  }

  /** A connection outside the pools. Its user destroys it. */
  async connect(): Promise<Connection> {
    const client = new Client(this.#config)
    const connection = this.#adopt(client)
    try {
      await client.connect()
      await connection.configure()
      return connection
    } catch (failure) {
      connection.destroy()
      throw failure
    }
  }

  pool(size: number): Borrow {
    const config = this.#config
    const adopt = (client: Client) => this.#adopt(client)
    const pool = new Pool({
      max: size,
      idleTimeoutMillis: IDLE_CONNECTION_MS,
      // Given to the pool, the time limit on connecting would also fail those who wait their turn under load.
      Client: class extends Client {
        constructor() {
          super(config)
          adopt(this)
        }
      },
      onConnect: (client) => this.#open.get(client)?.configure(),
    })
    // The pool has dropped the idle connection that failed.
    pool.on("error", () => {})
    this.#pools.push(pool)
    return async () => {
      for (;;) {
        const client = await pool.connect()
        const connection = this.#open.get(client)
        if (connection?.isBroken === false) return { connection, giveBack: () => client.release(connection.isBroken) }
        client.release(true)
      }
    }
  }

  /** Tries again through a short outage, such as a restart. Once one has lasted longer, each call tries once. */
  async retrying<A>(attempt: () => Promise<A>): Promise<A> {
    for (;;) {
      const began = performance.now()
      try {
        const result = await attempt()
        this.#outage = null
        return result
      } catch (failure) {
        const now = performance.now()
        if (this.#outage === null || began - this.#outage.last > this.patienceMs)
          this.#outage = { since: began, last: now }
        this.#outage.last = now
        if (this.isClosed || !isConnectionLoss(failure) || now - this.#outage.since >= this.patienceMs) throw failure
        await sleep(RETRY_MS)
      }
    }
  }

  /** A statement may take long. So a connection that is silent is given up only if the server is not working for it. */
  giveUpSilentOnes(): void {
    let awaited = new Map<Connection, number>()
    const check = async () => {
      const before = awaited
      const isSilent = (connection: Connection) => connection.answered === before.get(connection)
      const waiting = [...this.#open.values()].filter(({ answered, sent }) => answered < sent)
      awaited = new Map(waiting.map((connection) => [connection, connection.answered]))
      if (waiting.some(isSilent)) {
        const isWorking = await this.#askWhoWorks()
        for (const connection of waiting) if (isSilent(connection) && !isWorking(connection.pid)) connection.destroy()
      }
      if (!this.isClosed) this.#watch?.refresh()
    }
    this.#watch = setTimeout(check, this.patienceMs).unref()
  }

  async close(): Promise<void> {
    this.isClosed = true
    clearTimeout(this.#watch)
    const ended = Promise.all(this.#pools.map((pool) => pool.end()))
    await Promise.race([ended, sleep(1000, undefined, { ref: false })])
    for (const connection of this.#open.values()) connection.destroy()
  }

  #adopt(client: Client): Connection {
    const connection = new Connection(client)
    this.#open.set(client, connection)
    void connection.ended.then(() => this.#open.delete(client))
    return connection
  }

  async #askWhoWorks(): Promise<(pid: number) => boolean> {
    const client = new Client({ ...this.#config, pipeline: false, query_timeout: this.patienceMs })
    client.on("error", () => {})
    try {
      await client.connect()
      const { rows } = await client.query<{ pid: number }>(`
        SELECT pid FROM pg_stat_activity
        WHERE state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client' OR state_change > now() - interval '1 s'`)
      return (pid) => rows.some((row) => row.pid === pid)
    } catch (failure) {
      // A server with too many connections is at least there.
      return () => stateOf(failure) === "53300"
    } finally {
      void client.end()
    }
  }
}

/** They are closed with the scope. */
export const openConnections = (
  url: string,
  patienceMs = PATIENCE_MS,
  applicationName?: string,
): Effect.Effect<Connections, StoreOpenError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => new Connections(url, patienceMs, applicationName),
      catch: (failure) => openError("the database", failure),
    }),
    (connections) => Effect.promise(() => connections.close()),
  )
