import { randomUUID } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { DataFolderLocked } from "@heddle/core/ports"
import { dropOldMarks } from "./commitMarks.ts"
import { stateOf } from "./errors.ts"
import { noStore, readFormat } from "./format.ts"
import type { Link } from "./Link.ts"
import { BEGIN_WRITE, FORMAT_LOCK, ROLE_LOCK, WRITE_LOCK } from "./locks.ts"
import { migrations } from "./migrations.ts"
import { RETRY_MS, type Server } from "./Server.ts"

const LOCK_NOT_AVAILABLE = "55P03"

/**
 * A process's right to write. It is an advisory lock on a connection of its own, taken again whenever that is lost.
 * A process can be slow to learn of the loss. So whoever takes the lock also puts its name in `heddle_store`, once the
 * writes under way have ended, and each write checks that name.
 */
export class Tenure {
  readonly holder: string
  readonly #server: Server
  readonly #role: "alone" | "runner"
  #link: Link | null = null
  #lapse: unknown = null

  constructor(server: Server, role: "alone" | "runner") {
    this.#server = server
    this.#role = role
    this.holder = role === "alone" ? randomUUID() : "runners"
  }

  /** Takes the lock, migrates the store, and keeps the lock until the connections are closed. */
  async begin(mayCreate: boolean): Promise<void> {
    void this.#keep(await this.#take(mayCreate))
  }

  /** Throws the reason, unless the lock is held. */
  check(): void {
    if (this.#link?.isBroken !== false) throw this.#lapse
  }

  /** For when a write has found another name, or another format. */
  renew(): void {
    this.#link?.destroy()
  }

  async #keep(first: Link): Promise<void> {
    let link: Link | null = first
    while (!this.#server.isClosed) {
      if (link !== null) await this.#hold(link)
      await sleep(RETRY_MS, undefined, { ref: false })
      if (this.#server.isClosed) return
      link = await this.#take(false).catch((failure) => {
        this.#lapse = failure
        return null
      })
    }
    link?.destroy()
  }

  /** Only traffic shows that a connection is dead. */
  async #hold(link: Link): Promise<void> {
    const pulse = setInterval(() => link.send("SELECT 1").catch(() => link.destroy()), this.#server.patienceMs).unref()
    await link.ended
    clearInterval(pulse)
  }

  async #take(mayCreate: boolean): Promise<Link> {
    const link = await this.#server.connect()
    try {
      await this.#lock(link)
      await this.#claim(link, mayCreate)
    } catch (failure) {
      link.destroy()
      throw failure
    }
    this.#link = link
    this.#lapse = new Error("the connection that holds its lock was lost")
    return link
  }

  /** It waits a moment, since the server takes one to notice that the last holder has gone. */
  async #lock(link: Link): Promise<void> {
    const isAlone = this.#role === "alone"
    try {
      await link.send(`SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock${isAlone ? "" : "_shared"}(${ROLE_LOCK})`)
    } catch (failure) {
      if (stateOf(failure) !== LOCK_NOT_AVAILABLE) throw failure
      const remedy = isAlone
        ? "another Heddle. Stop that one, or give every server --cluster"
        : "a server without --cluster, or by heddle rebuild, gc or migrate. Stop that one first"
      throw new DataFolderLocked({ message: `The store in ${this.#server.name} is in use by ${remedy}.` })
    }
  }

  async #claim(link: Link, mayCreate: boolean): Promise<void> {
    await link.send(`${BEGIN_WRITE}; SELECT pg_advisory_xact_lock(${FORMAT_LOCK})`)
    const format = await readFormat(link, this.#server.name)
    if (format === 0 && !mayCreate) throw noStore(this.#server.name)
    const isOurs =
      format === migrations.length &&
      (await link.send("SELECT 1 FROM heddle_store WHERE holder = $1", [this.holder])).rows.length > 0
    if (!isOurs) {
      await link.send([`SELECT pg_advisory_xact_lock(${WRITE_LOCK})`, ...migrations.slice(format).flat()].join(";\n"))
      await link.send("UPDATE heddle_store SET format = $1, holder = $2", [migrations.length, this.holder])
    }
    await link.send(`${dropOldMarks}; COMMIT`)
  }
}
