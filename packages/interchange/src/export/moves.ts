import { type Item, isWithheld } from "@heddle/contracts"
import type { TracedRow, TracedRun, TracedUsage } from "@heddle/core"
import { callOf } from "./calls.ts"
import { nativeOf } from "./native.ts"

/** One thing that happened in a conversation: a user's message, a compaction, or a reply with its calls. */
export interface Move {
  readonly kind: "user" | "compaction" | "reply"
  readonly run: TracedRun
  /** The row that came first, which names the move. */
  readonly first: TracedRow
  readonly rows: Array<TracedRow>
  readonly usage: Array<TracedUsage>
}

const kindOf = (item: Item): Move["kind"] | null => {
  // A trajectory may be trained on or imported, and either would give the text to a model.
  if (isWithheld(item)) return null
  if (item.type === "user_message") return "user"
  if (item.type === "compaction") return item.status === "completed" ? "compaction" : null
  return item.type === "assistant_message" || item.type === "reasoning" || callOf(item) !== null ? "reply" : null
}

export const parentOf = ({ item }: TracedRow): string | undefined =>
  "parentItemId" in item ? item.parentItemId : undefined

const replyKeyOf = ({ item }: TracedRow): number | undefined => {
  const { reply, atif } = nativeOf(item)
  return reply ?? atif?.step
}

/** An agent program does not say where a reply ends. One is thinking, then text, then calls that are open together. */
const continues = ({ first, rows, run }: Move, row: TracedRow): boolean => {
  if (replyKeyOf(first) !== undefined || replyKeyOf(row) !== undefined) return replyKeyOf(first) === replyKeyOf(row)
  const last = rows.at(-1) ?? first
  const isLastCall = callOf(last.item) !== null
  const isCall = callOf(row.item) !== null
  if (isLastCall && isCall && rows.some(({ finished }) => finished !== null && finished > row.added)) return true
  if (run.usage.some(({ sequence }) => sequence > last.added && sequence < row.added)) return false
  if (isLastCall) return isCall && last.finished === null
  return isCall || last.item.type === "reasoning"
}

/** The built-in agent reports a request's usage before it stores the answer, and every other source after. */
const payerOf = (moves: ReadonlyArray<Move>, { sequence }: TracedUsage, paysFirst: boolean): Move | undefined => {
  const next = moves.find(({ rows }) => rows.some(({ added, finished }) => (finished ?? added) > sequence))
  if (paysFirst) return next
  return moves.findLast(({ first }) => first.added < sequence) ?? next
}

/** The moves of a run's own agent, or of the subagent under one of its calls. Usage is not told apart by subagent. */
export const movesOf = (run: TracedRun, parentItemId?: string): ReadonlyArray<Move> => {
  const moves: Array<Move> = []
  for (const row of run.rows) {
    const kind = parentOf(row) === parentItemId ? kindOf(row.item) : null
    const last = moves.at(-1)
    if (kind === "reply" && last?.kind === "reply" && continues(last, row)) last.rows.push(row)
    else if (kind !== null) moves.push({ kind, run, first: row, rows: [row], usage: [] })
  }
  for (const { rows } of moves) rows.sort((a, b) => (nativeOf(a.item).index ?? 0) - (nativeOf(b.item).index ?? 0))
  if (parentItemId !== undefined) return moves

  const payers = moves.filter(({ kind }) => kind !== "user")
  const paysFirst = payers.some(({ first }) => nativeOf(first.item).reply !== undefined)
  for (const usage of run.usage) payerOf(payers, usage, paysFirst)?.usage.push(usage)
  return moves
}

/** Without the attempts of the built-in agent that broke off, which its model was never shown. */
export const saidIn = ({ rows }: Move): ReadonlyArray<Item> =>
  rows
    .map(({ item }) => item)
    .filter((item) => item.type === "tool_call" || item.status !== "failed" || nativeOf(item).reply === undefined)

export const textsIn = (move: Move, type: "assistant_message" | "reasoning"): ReadonlyArray<string> =>
  saidIn(move).flatMap((item) => (item.type === type && item.text !== "" ? [item.text] : []))

export const modelOf = ({ rows, usage }: Move): string | undefined =>
  rows.map(({ item }) => nativeOf(item).model ?? nativeOf(item).atif?.model).findLast((model) => model !== undefined) ??
  usage.at(-1)?.model ??
  undefined

export const finishReasonOf = ({ rows }: Move): string | undefined =>
  rows.map(({ item }) => nativeOf(item).stop).findLast((stop) => stop !== undefined)
