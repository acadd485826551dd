import { randomUUID } from "node:crypto"
import { mkdir } from "node:fs/promises"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Postgres } from "@heddle/testkit/postgres"
import { type Served, scratchFolder, serve } from "../heddle.ts"

export interface Runner extends Served {
  /** As the cluster's tables have it. A lone server has none. */
  readonly address: string | undefined
}

/** The servers of one database. */
export interface Fleet extends AsyncDisposable {
  readonly runners: ReadonlyArray<Runner>
  /** Each in turn, as a load balancer would choose. */
  readonly at: (index: number) => Runner
  readonly sql: <Row>(text: string) => Promise<ReadonlyArray<Row>>
  /** Starts runners until there are this many, and returns once the shards have settled among them. */
  readonly growTo: (size: number) => Promise<void>
  readonly kill: (runner: Runner) => void
}

const SETTLE_MS = 60_000

/** More than a renewal of the leases, within which a runner has taken or left what it should. */
const STEADY_MS = 2500

export const startFleet = async (
  postgres: Postgres,
  kind: "lone" | "cluster",
  config?: object,
  build?: string,
): Promise<Fleet> => {
  const url = await postgres.createDatabase()
  const sql: Fleet["sql"] = (text) => postgres.sql(text, url)
  const folder = await scratchFolder()
  const token = randomUUID()
  const shared = join(folder.path, "shared")
  await mkdir(shared)
  const cluster = ["--cluster", "127.0.0.1:0", "--shared", shared]
  const flags = ["--database", url, ...(kind === "cluster" ? cluster : [])]
  const started: Array<Runner> = []
  const runners: Array<Runner> = []

  const poll = async <A>(what: string, look: () => Promise<A | undefined>): Promise<A> => {
    for (const began = performance.now(); performance.now() - began < SETTLE_MS; await sleep(100)) {
      const found = await look()
      if (found !== undefined) return found
    }
    throw new Error(`Gave up waiting until ${what}.`)
  }

  const newAddress = async (): Promise<string | undefined> => {
    const rows = await sql<{ address: string }>("SELECT address FROM cluster_runners")
    return rows.find(({ address }) => started.every((runner) => runner.address !== address))?.address
  }

  const add = async (): Promise<void> => {
    const data = join(folder.path, `runner-${started.length}`)
    await mkdir(data)
    const served = await serve(data, config, { token, flags, build })
    const runner = { ...served, address: kind === "cluster" ? await poll("a runner joins", newAddress) : undefined }
    started.push(runner)
    runners.push(runner)
  }

  const settle = (): Promise<unknown> => {
    let steady = { shares: "", since: 0 }
    return poll("the shards settle", async () => {
      const rows = await sql<{ address: string }>("SELECT address, count(*) FROM cluster_locks GROUP BY 1 ORDER BY 1")
      const shares = JSON.stringify(rows)
      if (shares !== steady.shares) steady = { shares, since: performance.now() }
      const isSpread = runners.every((runner) => rows.some(({ address }) => address === runner.address))
      return (isSpread && rows.length === runners.length && performance.now() - steady.since > STEADY_MS) || undefined
    })
  }

  return {
    runners,
    sql,
    at: (index) => {
      const runner = runners[index % runners.length]
      if (runner === undefined) throw new Error("No runner is up.")
      return runner
    },
    growTo: async (size) => {
      while (runners.length < size) await add()
      if (kind === "cluster") await settle()
    },
    kill: (runner) => {
      process.kill(runner.pid, "SIGKILL")
      runners.splice(runners.indexOf(runner), 1)
    },
    [Symbol.asyncDispose]: async () => {
      await Promise.all(started.map((runner) => runner[Symbol.asyncDispose]()))
      await folder[Symbol.asyncDispose]()
    },
  }
}
