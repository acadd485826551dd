/**
 * What the requests took that made a session's summaries. No line counts them. But as Claude Code exits it writes its
 * running totals, so they took what those have gained beyond the replies:
 *
 *     totals ─ reply ─ reply ─ compaction ─ reply ─ totals
 *
 * Where there are no totals to go by, each is estimated from the size of the context and of its summary.
 */
import { addTokenUsage, type TokenUsage, tokenUsage } from "@heddle/contracts"
import { estimateTokens, type ImportedUsage, usageLess } from "@heddle/core"
import { timeOf } from "../fields.ts"
import { blocksOf, isBoundary, isSynthetic, type Line, textIn, tokensIn } from "./lines.ts"

/** Times are in milliseconds. */
interface Request {
  readonly time: number
  readonly model: string | null
  readonly usage: TokenUsage
}

interface Compaction {
  readonly at: string | null
  readonly time: number
  readonly tokensBefore: number
  readonly lastReply: Request | undefined
  summaryTokens: number
}

type ByModel = ReadonlyMap<string | null, TokenUsage>

interface Totals {
  /** When they began to run. A resumed session goes on with them. */
  readonly startTime: number
  /** That of the line before them. */
  readonly time: number
  readonly byModel: ByModel
}

const NOTHING = tokenUsage({})

const byModel = (requests: Iterable<readonly [string | null, TokenUsage]>): ByModel => {
  const sums = new Map<string | null, TokenUsage>()
  for (const [model, usage] of requests) sums.set(model, addTokenUsage(sums.get(model) ?? NOTHING, usage))
  return sums
}

const totalsIn = ({ modelUsage }: Line): ByModel =>
  byModel(
    Object.entries(modelUsage ?? {}).map(([model, counts]) => [
      model.replace(/\[1m\]$/, ""),
      tokenUsage({
        input: counts.inputTokens,
        output: counts.outputTokens,
        cacheRead: counts.cacheReadInputTokens,
        cacheWrite: counts.cacheCreationInputTokens,
      }),
    ]),
  )

/** Null if the totals lack some of what is known, as after a crash or with two terminals on one session. */
const beyond = (totals: ByModel, known: ByModel): ByModel | null =>
  [...known].some(([model, usage]) => usageLess(usage, totals.get(model) ?? NOTHING).total > 0)
    ? null
    : new Map([...totals].map(([model, usage]) => [model, usageLess(usage, known.get(model) ?? NOTHING)]))

/** One of `count` shares that add up to the whole. */
const shareOf = ({ input, output, cacheRead, cacheWrite }: TokenUsage, index: number, count: number): TokenUsage => {
  const share = (tokens: number) => Math.floor((tokens + index) / count)
  return tokenUsage({
    input: share(input),
    output: share(output),
    cacheRead: share(cacheRead),
    cacheWrite: share(cacheWrite),
  })
}

export class SummaryRequests {
  /** By the id of the message, since each of its lines repeats its usage so far. */
  readonly #replies = new Map<string, Request>()
  /** By the number of the line. */
  readonly #compactions = new Map<number, Compaction>()
  readonly #counted = new Map<Compaction, ReadonlyArray<ImportedUsage>>()
  readonly #totals: Array<Totals> = []
  #newest: Compaction | undefined
  #lastReply: Request | undefined
  #firstTime = Number.NaN
  #time = Number.NaN
  #isFork = false

  get isEmpty(): boolean {
    return this.#compactions.size === 0
  }

  add(line: Line, lineNumber: number): void {
    const { message, sessionId, requestSessionId, forkedFrom, startTime } = line
    const time = Date.parse(line.timestamp ?? "")
    if (!(time <= this.#time) && !Number.isNaN(time)) this.#time = time
    if (Number.isNaN(this.#firstTime)) this.#firstTime = time
    // A fork begins with copies, whose summaries its parent paid for.
    const isCopy = Boolean(forkedFrom) || (!line.isSidechain && (requestSessionId ?? sessionId) !== sessionId)
    if (isCopy) this.#compactions.clear()
    this.#isFork ||= isCopy
    if (message?.usage && !isSynthetic(line)) {
      const reply = { time, model: message.model ?? null, usage: tokensIn(message.usage) }
      this.#replies.set(message.id ?? `${line.uuid}`, reply)
      if (!line.isSidechain || this.#lastReply === undefined) this.#lastReply = reply
    }
    if (isBoundary(line) && !isCopy && !(time < this.#firstTime)) {
      const tokensBefore = line.compactMetadata?.preTokens ?? this.#lastReply?.usage.total ?? 0
      this.#newest = { at: timeOf(line.timestamp), time, tokensBefore, lastReply: this.#lastReply, summaryTokens: 0 }
      this.#compactions.set(lineNumber, this.#newest)
    }
    if (line.isCompactSummary && this.#newest) this.#newest.summaryTokens ||= estimateTokens(textIn(blocksOf(line)))
    if (line.modelUsage && startTime) this.#totals.push({ startTime, time: this.#time, byModel: totalsIn(line) })
  }

  /** For a session whose summaries are counted in another way. */
  forget(): void {
    this.#compactions.clear()
  }

  /** Counts what the totals allow. They hold the subagents' requests too. `since` is where the reading began. */
  settle(subagents: ReadonlyArray<SummaryRequests>, since = Number.NEGATIVE_INFINITY): void {
    const requests = [
      ...new Map([...subagents, this].flatMap((file) => [...file.#replies])).values(),
      ...subagents.flatMap((file) => [...file.#compactions.values()].map((made) => file.#estimate(made))),
    ]
    for (const [at, totals] of this.#totals.entries()) {
      const before = this.#totals.slice(0, at).findLast(({ startTime }) => startTime === totals.startTime)
      if (before === undefined && (this.#isFork || totals.startTime < since)) continue
      const isBetween = ({ time }: { readonly time: number }) =>
        time > (before?.time ?? totals.startTime) && time <= totals.time
      const made = [...this.#compactions.values()].filter(isBetween)
      if (made.length === 0) continue
      const known = requests.filter(isBetween).map(({ model, usage }) => [model, usage] as const)
      const rest = [...(beyond(totals.byModel, byModel([...(before?.byModel ?? []), ...known])) ?? [])]
      // Far less than the contexts that were summarised cannot be their count.
      const least = made.reduce((sum, { tokensBefore }) => sum + tokensBefore / 2, 1)
      if (rest.reduce((sum, [, { total }]) => sum + total, 0) < least) continue
      for (const [index, compaction] of made.entries()) {
        const shares = rest.map(([model, usage]) => ({ model, usage: shareOf(usage, index, made.length) }))
        this.#counted.set(
          compaction,
          shares.map((share) => ({ type: "usage", at: compaction.at, ...share })),
        )
      }
    }
  }

  /** What the compaction on a line took. */
  usageAt(lineNumber: number): ReadonlyArray<ImportedUsage> {
    const compaction = this.#compactions.get(lineNumber)
    if (compaction === undefined) return []
    const { model, usage } = this.#estimate(compaction)
    const estimate = { type: "usage", at: compaction.at, model, usage, isEstimate: true } as const
    return (this.#counted.get(compaction) ?? [estimate]).filter(({ usage }) => usage.total > 0)
  }

  /** If the last reply used the cache, the request is taken to have found that reply's prompt there. */
  #estimate({ time, tokensBefore, lastReply = this.#lastReply, summaryTokens }: Compaction): Request {
    const { cacheRead: read, cacheWrite: written } = lastReply?.usage ?? NOTHING
    const cacheRead = Math.min(read + written, tokensBefore)
    const usage = tokenUsage({ input: tokensBefore - cacheRead, cacheRead, output: summaryTokens })
    return { time, model: lastReply?.model ?? null, usage }
  }
}
