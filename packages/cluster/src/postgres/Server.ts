import { setTimeout as sleep } from "node:timers/promises"
import { type StoreOpenError, StoreUnreadable } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Client, type ClientBase, type ClientConfig, Pool } from "pg"
import { isConnectionLoss, openError, stateOf } from "./errors.ts"
import { Link } from "./Link.ts"
import { resultTypes } from "./values.ts"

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

export interface Lease {
  readonly link: Link
  readonly release: () => void
}

/** Makes, watches and closes connections to one database. Its times are real ones, whichever clock the engine has. */
export class Server {
  /** For messages. It holds no password. */
  readonly name: string
  readonly #config: ClientConfig
  readonly patienceMs: number
  isClosed = false
  readonly #links = new Map<ClientBase, Link>()
  readonly #pools: Array<Pool> = []
  readonly #watch: NodeJS.Timeout
  #outage: { readonly since: number; last: number } | null = null

  constructor(url: string, patienceMs: number, applicationName = "heddle") {
    this.#config = {
      connectionString: url,
      fallback_application_name: applicationName,
      connectionTimeoutMillis: patienceMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    }
    this.name = nameOf(this.#config)
    this.patienceMs = patienceMs
    this.#watch = this.#watchForSilence()
  }

  /** A connection outside the pools. Its user destroys it. */
  async connect(): Promise<Link> {
    const client = new Client(this.#linkConfig())
    const link = this.#linkOf(client)
    try {
      await client.connect()
      await link.configure()
      return link
    } catch (failure) {
      link.destroy()
      throw failure
    }
  }

  pool(size: number): () => Promise<Lease> {
    const config = this.#linkConfig()
    const linkOf = (client: ClientBase) => this.#links.get(client)
    const adopt = (client: Client) => this.#linkOf(client)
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
      onConnect: (client) => linkOf(client)?.configure(),
    })
    // The pool has dropped the idle connection that failed.
    pool.on("error", () => {})
    this.#pools.push(pool)
    return async () => {
      for (;;) {
        const client = await pool.connect()
        const link = linkOf(client)
        if (link?.isBroken === false) return { link, release: () => client.release(link.isBroken) }
        client.release(true)
      }
    }
  }

  /** Tries again through a short outage, such as a restart. Once one has lasted longer, each call tries once. */
  async patiently<A>(attempt: () => Promise<A>): Promise<A> {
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

  async close(): Promise<void> {
    this.isClosed = true
    clearInterval(this.#watch)
    const ended = Promise.all(this.#pools.map((pool) => pool.end()))
    await Promise.race([ended, sleep(1000, undefined, { ref: false })])
    for (const link of this.#links.values()) link.destroy()
  }

  #linkConfig(): ClientConfig {
    return { ...this.#config, pipeline: true, types: resultTypes }
  }

  #linkOf(client: Client): Link {
    const link = new Link(client)
    this.#links.set(client, link)
    void link.ended.then(() => this.#links.delete(client))
    return link
  }

  /** A statement may take long. So a connection that is silent is given up only if the server is not working for it. */
  #watchForSilence(): NodeJS.Timeout {
    let awaited = new Map<Link, number>()
    const check = async () => {
      const before = awaited
      const isSilent = (link: Link) => link.answered === before.get(link)
      const waiting = [...this.#links.values()].filter((link) => link.answered < link.sent)
      awaited = new Map(waiting.map((link) => [link, link.answered]))
      if (!waiting.some(isSilent)) return
      const isWorking = await this.#askWhoWorks()
      for (const link of waiting) if (isSilent(link) && !isWorking(link.pid)) link.destroy()
    }
    return setInterval(check, this.patienceMs).unref()
  }

  async #askWhoWorks(): Promise<(pid: number) => boolean> {
    const client = new Client({ ...this.#config, query_timeout: this.patienceMs })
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

/** Its connections are closed with the scope. */
export const openServer = (
  url: string,
  patienceMs: number,
  applicationName?: string,
): Effect.Effect<Server, StoreOpenError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => new Server(url, patienceMs, applicationName),
      catch: (failure) => openError("the database", failure),
    }),
    (server) => Effect.promise(() => server.close()),
  )
