import { type Postgres, startPostgres } from "@heddle/testkit/postgres"
import type { ScaleBenchmark, ScaleResult } from "../benchmark.ts"
import { failover } from "./failover.ts"
import { startFleet } from "./fleet.ts"
import { memoryOfStreaming } from "./memory.ts"
import { NEEDS_LINUX } from "./meters.ts"
import { throughput } from "./throughput.ts"

/** Each has a new database and new processes, so that none is warmer than another. */
const SETUPS = [
  { label: "a lone server", kind: "lone", size: 1 },
  { label: "1 runner", kind: "cluster", size: 1 },
  { label: "2 runners", kind: "cluster", size: 2 },
  { label: "3 runners", kind: "cluster", size: 3 },
] as const

const measure = async (postgres: Postgres, quick: boolean): Promise<ReadonlyArray<ScaleResult>> => {
  const results = [await failover(postgres, quick)]
  for (const { label, kind, size } of SETUPS) {
    await using fleet = await startFleet(postgres, kind)
    await fleet.growTo(size)
    results.push(...(await throughput(fleet, label, quick)))
  }
  return [...results, await memoryOfStreaming(postgres, quick)]
}

export const cluster: ScaleBenchmark = {
  name: "cluster",
  onlyByName: true,
  run: async ({ quick }) => {
    if (process.platform !== "linux") throw new Error(NEEDS_LINUX)
    const postgres = await startPostgres()
    return measure(postgres, quick).finally(postgres.close)
  },
}
