import { randomUUID } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { DataFolderLocked } from "@heddle/core/ports"
import type { Connection } from "./Connection.ts"
import { type Connections, RETRY_MS } from "./Connections.ts"
import { dropOldMarks } from "./commitMarks.ts"
import { stateOf } from "./errors.ts"
import { noStore, readFormat } from "./format.ts"
import { BEGIN_WRITE, FORMAT_LOCK, ROLE_LOCK, WRITE_LOCK } from "./locks.ts"
import { migrations } from "./migrations.ts"

const LOCK_NOT_AVAILABLE = "55P03"

/**
 * A process's right to write. It is an advisory lock on a connection of its own, taken again whenever that is lost.
 * A process can be slow to learn of the loss. So whoever takes the lock also puts its name in `heddle_store`, once the
 * writes under way have ended, and each write checks that name.
 */
export class StoreLock {
  readonly holder: string
  readonly #connections: Connections
  readonly #role: "alone" | "runner"
  #connection: Connection | null = null
  #lapse: unknown = null

  constructor(connections: Connections, role: "alone" | "runner") {
    this.#connections = connections
    this.#role = role
    this.holder = role === "alone" ? randomUUID() : "runners"
  }

  /** Takes the lock, migrates the store, and keeps the lock until the connections are closed. */
  async begin(mayCreate: boolean): Promise<void> {
    void this.#keep(await this.#take(mayCreate))
  }

  /** Throws the reason, unless the lock is held. */
  check(): void {
    if (this.#connection?.isBroken !== false) throw this.#lapse
  }

  /** For when a write has found another name, or another format. */
  renew(): void {
    this.#connection?.destroy()
  }

  async #keep(first: Connection): Promise<void> {
    let connection: Connection | null = first
    while (!this.#connections.isClosed) {
      if (connection !== null) await this.#hold(connection)
      await sleep(RETRY_MS, undefined, { ref: false })
      if (this.#connections.isClosed) return
      connection = await this.#take(false).catch((failure) => {
        this.#lapse = failure
        return null
      })
    }
    connection?.destroy()
  }

  /** Only traffic shows that a connection is dead. */
  async #hold(connection: Connection): Promise<void> {
    const pulse = setInterval(
      () => connection.send("SELECT 1").catch(() => connection.destroy()),
      this.#connections.patienceMs,
    ).unref()
    await connection.ended
    clearInterval(pulse)
  }

  async #take(mayCreate: boolean): Promise<Connection> {
    const connection = await this.#connections.connect()
    try {
      await this.#lock(connection)
      await this.#claim(connection, mayCreate)
    } catch (failure) {
      connection.destroy()
      throw failure
    }
    this.#connection = connection
    this.#lapse = new Error("the connection that holds its lock was lost")
    return connection
  }

  /** It waits a moment, since the server takes one to notice that the last holder has gone. */
  async #lock(connection: Connection): Promise<void> {
    const isAlone = this.#role === "alone"
    try {
      await connection.send(
        `SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock${isAlone ? "" : "_shared"}(${ROLE_LOCK})`,
      )
    } catch (failure) {
      if (stateOf(failure) !== LOCK_NOT_AVAILABLE) throw failure
      const remedy = isAlone
        ? "another Heddle. Stop that one, or give every server --cluster"
        : "a server without --cluster, or by heddle rebuild, gc or migrate. Stop that one first"
      throw new DataFolderLocked({ message: `The store in ${this.#connections.database} is in use by ${remedy}.` })
    }
  }

  async #claim(connection: Connection, mayCreate: boolean): Promise<void> {
    await connection.send(`${BEGIN_WRITE}; SELECT pg_advisory_xact_lock(${FORMAT_LOCK})`)
    const format = await readFormat(connection, this.#connections.database)
    if (format === 0 && !mayCreate) throw noStore(this.#connections.database)
    const isOurs =
      format === migrations.length &&
      (await connection.send("SELECT 1 FROM heddle_store WHERE holder = $1", [this.holder])).rows.length > 0
    if (!isOurs) {
      await connection.send(
        [`SELECT pg_advisory_xact_lock(${WRITE_LOCK})`, ...migrations.slice(format).flat()].join(";\n"),
      )
      await connection.send("UPDATE heddle_store SET format = $1, holder = $2", [migrations.length, this.holder])
    }
    await connection.send(`${dropOldMarks}; COMMIT`)
  }
}
