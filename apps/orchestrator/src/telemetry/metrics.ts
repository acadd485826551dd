import type { HeddleError, StorageFailed } from "@heddle/contracts"
import type { Load, Monitoring } from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { makeRegistry } from "./exposition.ts"

const SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5]
const WRITES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 1024]

/** `reasoning` is part of `output`, and would count twice in a sum. */
const TOKEN_KINDS = [
  ["input", "input"],
  ["output", "output"],
  ["cacheRead", "cache_read"],
  ["cacheWrite", "cache_write"],
] as const

/** A user's own provider may report any number, and a counter throws on one that is negative or not finite. */
const countable = (amount: number): number => (Number.isFinite(amount) && amount > 0 ? amount : 0)

/** Counting is an addition in memory, and the rest waits for a scrape. Every label comes from a closed set. */
export const makeMetrics = () => {
  const { counter, gauge, histogram, text } = makeRegistry()
  const commands = counter("heddle_commands_total", "Well-formed commands, by type and outcome.", "type", "outcome")
  const refusals = counter("heddle_refusals_total", "Requests that were answered with an error, by its tag.", "error")
  const runs = counter("heddle_runs_total", "Runs that ended, by provider and outcome.", "provider", "outcome")
  const tokens = counter("heddle_tokens_total", "Tokens used, by provider and kind.", "provider", "kind")
  const cost = counter("heddle_cost_usd_total", "The cost of the usage that has a price, in US dollars.", "provider")
  const latency = histogram("heddle_commit_duration_seconds", "Time to commit, with the sync to disk.", SECONDS)
  const batch = histogram("heddle_commit_batch_size", "Writes that shared a commit.", WRITES)
  const counted = new WeakSet<HeddleError>()
  let measureLoad: Effect.Effect<void, StorageFailed> = Effect.void

  /** What the server keeps up to date. */
  const state = { subscriptions: 0, connections: (): number => 0, providers: new Set<string>() }

  const active = gauge("heddle_runs_active", "Runs that have started and not ended.")
  const waiting = gauge(
    "heddle_runs_waiting",
    "Runs that wait for an earlier run of their thread, for capacity, or for the user.",
    "reason",
  )
  const sessions = gauge("heddle_provider_sessions", "Open provider sessions, idle ones too.")
  const setLoad = (load: Load): void => {
    active.set(load.activeRuns)
    waiting.set({ reason: "queue" }, load.queuedRuns)
    waiting.set({ reason: "capacity" }, load.linedUpRuns)
    waiting.set({ reason: "user" }, load.askingRuns)
    sessions.set(load.sessions)
  }

  const connections = gauge("heddle_connections", "Open connections, HTTP and WebSocket.")
  const subscriptions = gauge("heddle_subscriptions", "Open subscriptions.")
  const resident = gauge("process_resident_memory_bytes", "Resident memory, without that of agents.")
  const heap = gauge("nodejs_heap_size_used_bytes", "JavaScript heap in use.")
  gauge("process_start_time_seconds", "When the process started, in Unix time.").set(performance.timeOrigin / 1000)
  const scrape = (): Promise<string> => {
    const { rss, heapUsed } = process.memoryUsage()
    connections.set(state.connections())
    subscriptions.set(state.subscriptions)
    resident.set(rss)
    heap.set(heapUsed)
    return text()
  }

  const published: Monitoring["published"] = ({ before, thread, events }) => {
    for (const event of events) {
      if (event.type !== "run.ended" && event.type !== "usage.recorded") continue
      // An import's runs were not made here.
      const run = [before?.active, ...(before?.queue ?? [])].find((known) => known?.runId === event.data.runId)
      if (!run) continue
      const { instanceId } = run.modelSelection ?? (before ?? thread).settings.modelSelection
      const provider = state.providers.has(instanceId) ? instanceId : "other"
      if (event.type === "run.ended") runs.inc({ provider, outcome: event.data.outcome })
      else {
        for (const [field, kind] of TOKEN_KINDS) tokens.inc({ provider, kind }, countable(event.data.usage[field]))
        cost.inc({ provider }, countable(Number(event.data.costPicoUsd ?? 0) / 1e12))
      }
    }
  }

  const monitoring: Pick<Monitoring, "opened" | "stored" | "published"> = {
    published,
    opened: (read) => {
      measureLoad = Effect.map(read, setLoad)
    },
    stored: (writes, seconds) => {
      batch.observe(writes)
      latency.observe(seconds)
    },
  }

  return {
    state,
    monitoring,
    command: (type: string, outcome: "accepted" | "refused"): void => commands.inc({ type, outcome }),
    /** An error counts once, however many layers it passes. */
    refused: (error: HeddleError): void => {
      if (!counted.has(error)) refusals.inc({ error: error._tag })
      counted.add(error)
    },
    text: Effect.zipRight(
      Effect.suspend(() => measureLoad),
      Effect.promise(scrape),
    ),
  }
}

export class Metrics extends Context.Reference<Metrics>()("heddle/Metrics", { defaultValue: makeMetrics }) {}
