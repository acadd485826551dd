import { tokenUsage } from "@heddle/contracts"
import {
  HistoryUnavailable,
  nextUuid,
  type Provider,
  type ProviderSession,
  type RunChannel,
  type RunResult,
  type SessionOrigin,
} from "@heddle/core"
import * as Effect from "effect/Effect"

const messages = (count: number): string => `${count} earlier message${count === 1 ? "" : "s"}`

/** All that it keeps of a history is how many messages it holds, and that number is its cursor. */
const openSession = (origin: SessionOrigin): Effect.Effect<ProviderSession, HistoryUnavailable> =>
  Effect.gen(function* () {
    let count = origin.way === "new" ? 0 : Number(origin.cursor.position)
    if (!Number.isInteger(count)) return yield* new HistoryUnavailable({ message: "The session is another driver's." })

    const complete = (run: RunChannel, newCount: number): Effect.Effect<RunResult> => {
      count = newCount
      const free = { model: "echo", usage: tokenUsage({}), cost: { picoUsd: 0n, estimated: false } }
      return Effect.as(run.usage(free), { outcome: "completed", position: String(count) })
    }

    return {
      nativeId: origin.way === "resume" ? origin.cursor.nativeId : yield* nextUuid,
      alive: Effect.succeed(true),
      seed: (history) =>
        Effect.sync(() => {
          count += history.length
        }),
      turn: (prompt, run) =>
        Effect.gen(function* () {
          const text = `${prompt.text}\n\n(echo was given ${messages(count)})`
          yield* run.start("reply", { type: "assistant_message", text: "" })
          yield* run.delta("reply", text)
          yield* run.finish("reply", { type: "assistant_message", text })
          return yield* complete(run, count + 2)
        }),
      compact: (_instructions, run) =>
        Effect.gen(function* () {
          const summary = `A summary of ${messages(count)}.`
          yield* run.finish("summary", { type: "compaction", trigger: "manual", strategy: "native", summary })
          return yield* complete(run, 1)
        }),
    }
  })

/** No model: it repeats the message, and says how many earlier messages it was given. */
export const echoProvider: Provider = {
  instanceId: "echo",
  driver: "echo",
  costOf: () => 0n,
  capabilities: {
    rewind: false,
    fork: true,
    nativeCompaction: true,
    localCompaction: true,
    readsLog: false,
    compactionInstructions: false,
    images: true,
    reportsCalls: true,
  },
  probe: Effect.succeed({ available: true, models: [{ id: "echo" }] }),
  open: openSession,
}
