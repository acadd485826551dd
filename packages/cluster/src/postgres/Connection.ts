import type { Client, QueryArrayConfig, QueryConfig, QueryResult } from "pg"
import { isConnectionLoss } from "./errors.ts"
import { toParameter } from "./values.ts"

const PREPARED_STATEMENTS = 1000
const names = new Map<string, string>()

/** Past the limit a statement has no name, and is parsed each time. */
const nameOf = (text: string): string | undefined => {
  if (names.size < PREPARED_STATEMENTS && !names.has(text)) names.set(text, `heddle_${names.size}`)
  return names.get(text)
}

/**
 * Every statement of the store is written to follow an index, row by row. A plan that was made while a table was small
 * must not go on scanning it, so the planner gets no other choice, and then one plan serves all parameters.
 */
const SETTINGS = `
  SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off;
  SET random_page_cost = 1; SET seq_page_cost = 1; SET jit = off;
  SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
  SET standard_conforming_strings = on; SET default_transaction_isolation = 'read committed';
  SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  SELECT pg_backend_pid() AS pid`

/** One connection, and the only way to the server. Statements are pipelined: each is sent without waiting for the answer to the one before. */
export class Connection {
  /** The server's process. */
  pid = 0
  sent = 0
  answered = 0
  isBroken = false
  /** Is told why it broke. */
  onBreak: ((cause: unknown) => void) | null = null
  readonly ended: Promise<void>
  readonly #client: Client
  #corked = false

  constructor(client: Client) {
    this.#client = client
    this.ended = new Promise((resolve) => client.once("end", resolve))
    client.on("error", (cause) => this.destroy(cause))
  }

  async configure(): Promise<void> {
    this.pid = [await this.send(SETTINGS)].flat().at(-1)?.rows[0].pid
  }

  /** With values it is one statement, which is prepared. Without, it may be several. */
  send(text: string, values?: ReadonlyArray<unknown>): Promise<QueryResult> {
    return this.#query(values === undefined ? { text } : { text, name: nameOf(text), values: values.map(toParameter) })
  }

  /** For a statement whose text may never come again. Its rows are objects, or arrays of their values. */
  sendUnprepared(text: string, values: ReadonlyArray<unknown>, rows: "objects" | "arrays"): Promise<QueryResult> {
    return this.#query({ text, values: values.map(toParameter), ...(rows === "arrays" && { rowMode: "array" }) })
  }

  #query(statement: QueryConfig | QueryArrayConfig): Promise<QueryResult> {
    this.#cork()
    this.sent += 1
    return new Promise((resolve, reject) =>
      this.#client.query(statement, (failure, result) => {
        this.answered += 1
        if (!failure) return resolve(result)
        if (isConnectionLoss(failure)) this.destroy(failure)
        reject(failure)
      }),
    )
  }

  /** Whatever has not been answered fails. */
  destroy(cause: unknown = new Error("the connection was given up")): void {
    this.isBroken = true
    this.onBreak?.(cause)
    this.#client.connection.stream.destroy()
  }

  /** What is sent in one go leaves in one packet. */
  #cork(): void {
    if (this.#corked) return
    const { stream } = this.#client.connection
    this.#corked = true
    stream.cork()
    process.nextTick(() => {
      this.#corked = false
      stream.uncork()
    })
  }
}
