/**
 * What an agent program's next request will hold. It builds that itself, so the best that is known is its own count at
 * the end of its newest run, and an estimate of what the thread has gained since.
 */
import type { ContextPart, Item, NativeContext, StorageFailed, ThreadContext } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import { contextOf, selectionOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Provider } from "../provider/port.ts"
import { CHARACTERS_PER_TOKEN, contextPart, estimateTokens } from "../provider/tokens.ts"
import type { Transaction } from "../store/Database.ts"
import { requireRun } from "../store/views/tree.ts"
import { budgetsFor, windowAt } from "./budget.ts"
import { reportOf } from "./merges.ts"
import { assistantText, replacesHistory } from "./messages.ts"
import { readBack } from "./path.ts"
import { historyOf } from "./reader.ts"
import { findRoute, NEW_SESSION } from "./route.ts"

const AGENTS_OWN = "The agent's own prompt and tools, and whatever else it counts"

const partsOf = (item: Item, position: number): ReadonlyArray<ContextPart> => {
  if (item.type === "user_message") return [contextPart("user", position, item.text)]
  if (item.type === "handoff") return reportOf(item).map((text) => contextPart("user", position, text))
  const text = assistantText(item)
  return text === "" ? [] : [contextPart(item.type === "assistant_message" ? "assistant" : "tool_call", position, text)]
}

const tokensIn = (parts: ReadonlyArray<ContextPart>): number => parts.reduce((total, { tokens }) => total + tokens, 0)

interface Reach {
  /** The runs whose compactions bind the session: those up to this one, and the one that is under way. */
  readonly resumed: RunRow | null
  /** With no session to resume, the rows before `end` are handed over, as far as they fit in `tokens`. */
  readonly seed: { readonly end: number; readonly tokens: number } | null
}

/** The thread back to the compaction that the session goes on from, and the prompts that the agent keeps beside that. */
const readParts = (read: Transaction, thread: ThreadState, provider: Provider, { resumed, seed }: Reach) =>
  Effect.gen(function* () {
    const history = historyOf(read, Effect.succeed(thread))
    const newestFirst: Array<ContextPart> = []
    let seedLeft = seed?.tokens ?? 0
    let promptsLeft: number | null = null

    const binds = (runId: string | null, position: number) =>
      runId === null || (runId !== thread.active?.runId && position >= (resumed?.row_count ?? 0))
        ? Effect.succeed(false)
        : Effect.map(read(requireRun(runId)), (run) => selectionOf(run)?.instanceId === provider.instanceId)

    yield* readBack(history, { start: 0, end: yield* history.length }, ({ item, position }) =>
      Effect.gen(function* () {
        if (promptsLeft !== null) {
          if (item.type !== "user_message") return !replacesHistory(item)
          const tokens = Math.min(promptsLeft, estimateTokens(item.text))
          newestFirst.push(contextPart("user", position, item.text, tokens))
          promptsLeft -= tokens
          return promptsLeft > 0
        }
        if (item.type === "compaction") {
          const isLocal = replacesHistory(item)
          if (!isLocal && !(item.status === "completed" && (yield* binds(item.runId, position)))) return true
          newestFirst.push(contextPart("summary", position, item.summary ?? ""))
          promptsLeft = isLocal ? 0 : (provider.keptPromptTokens ?? 0)
          return promptsLeft > 0
        }
        const parts = partsOf(item, position)
        if (seed === null || position >= seed.end) {
          newestFirst.push(...parts)
          return true
        }
        for (const part of parts) {
          newestFirst.push({ ...part, tokens: Math.min(part.tokens, seedLeft) })
          seedLeft -= Math.min(part.tokens, seedLeft)
        }
        return seedLeft > 0
      }),
    )
    return newestFirst.reverse()
  })

/** The agent's count stands for the rows before `end`, unless it has compacted since. */
const withCount = (parts: ReadonlyArray<ContextPart>, counted: NativeContext["used"], end: number) => {
  const since = parts.filter(({ position }) => position !== null && position >= end)
  if (counted === undefined || since.some(({ kind }) => kind === "summary")) {
    return { used: tokensIn(parts), estimated: true, parts }
  }
  const used = counted + tokensIn(since)
  const rest = used - tokensIn(parts)
  // No model has counted a summary that no request has held yet.
  const estimated = parts.at(-1)?.kind === "summary"
  return { used, estimated, parts: rest > 0 ? [contextPart("system", null, AGENTS_OWN, rest), ...parts] : parts }
}

export const estimateContext = (
  read: Transaction,
  thread: ThreadState,
  provider: Provider,
): Effect.Effect<Pick<ThreadContext, "used" | "usable" | "estimated" | "parts">, StorageFailed> =>
  Effect.gen(function* () {
    const lastRunId = thread.active === null ? (thread.head?.runId ?? null) : thread.active.parentRunId
    const last = lastRunId === null ? null : yield* read(requireRun(lastRunId))
    const usable = yield* windowAt(read, last, provider, thread.settings.modelSelection.model ?? null)
    const budgets = budgetsFor(usable, 0)
    const { anchor, origins } = last === null ? NEW_SESSION : yield* findRoute(read, thread.id, last, provider, budgets)
    const resumed = origins.length > 0 ? (anchor?.run ?? null) : null
    const seed =
      resumed === null || provider.capabilities.readsLog
        ? { end: last?.row_count ?? 0, tokens: Math.floor(budgets.seed / CHARACTERS_PER_TOKEN) }
        : null
    const parts = yield* readParts(read, thread, provider, { resumed, seed })
    return {
      usable,
      ...withCount(parts, resumed === null ? undefined : contextOf(resumed)?.used, resumed?.row_count ?? 0),
    }
  })
