import assert from "node:assert/strict"
import { readdirSync, readFileSync } from "node:fs"
import type { Fleet } from "./fleet.ts"

/** Running totals, apart from `connections`. */
export interface Reading {
  readonly runnerCpuMs: number
  readonly postgresCpuMs: number
  /** A statement outside a transaction counts as one. */
  readonly transactions: number
  readonly writeTransactions: number
  readonly walBytes: number
  readonly connections: number
}

export const NEEDS_LINUX = "It reads CPU times from /proc, so it needs Linux."

/** Linux reports CPU time in hundredths of a second. */
const TICK_MS = 10

/** The fields of `/proc/PID/stat` that follow the program's name. None if the process has just ended. */
const statOf = (pid: string): ReadonlyArray<number> => {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1")
    return stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number)
  } catch {
    return []
  }
}

const sum = (values: ReadonlyArray<number>): number => values.reduce((total, value) => total + value, 0)

/** Of the processes and their children, living or ended. */
export const cpuMsOf = (pids: ReadonlyArray<number>): number =>
  sum(
    readdirSync("/proc")
      .filter((name) => /^\d+$/.test(name))
      .map((pid) => {
        const stat = statOf(pid)
        return pids.includes(Number(pid)) || pids.includes(stat[1] ?? 0) ? TICK_MS * sum(stat.slice(11, 15)) : 0
      }),
  )

/** Of the children of this process that have ended. */
export const endedChildrenCpuMs = (): number => TICK_MS * sum(statOf("self").slice(13, 15))

export const readMeters = async ({ sql, runners }: Fleet): Promise<Reading> => {
  const [row] = await sql<Omit<Reading, "runnerCpuMs" | "postgresCpuMs"> & { postmaster: number }>(`
    SELECT
      split_part(pg_read_file('postmaster.pid'), E'\\n', 1)::int AS postmaster,
      (xact_commit + xact_rollback)::float8 AS transactions,
      pg_snapshot_xmax(pg_current_snapshot())::text::float8 AS "writeTransactions",
      pg_wal_lsn_diff(pg_current_wal_insert_lsn(), '0/0')::float8 AS "walBytes",
      numbackends - 1 AS connections
    FROM pg_stat_database WHERE datname = current_database()`)
  assert(row !== undefined, "PostgreSQL has no statistics of the database")
  return { ...row, runnerCpuMs: cpuMsOf(runners.map(({ pid }) => pid)), postgresCpuMs: cpuMsOf([row.postmaster]) }
}
