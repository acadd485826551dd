/**
 * Tells the turns that a person made in the agent's own program from those that the thread has.
 *
 *     thread     A ──── B                      the end of the session is read from the start of B
 *     session    A ──── B ──── P ──── Q        B lies in the time of its run, so P and Q join
 *
 * 1. Heddle looks before it starts a run on an idle thread. So nothing is new from before the last such start.
 * 2. A turn joins at the head, whatever the session had before it. A rollback stays, and no run leaves the view.
 * 3. It keeps its cursor only if it follows the head in the session too. Otherwise the model is told it from the log.
 */
import type { RunKind } from "@heddle/contracts"
import type { ImportedItem, ImportedUsage, RunEnd, RunStart, SessionPart } from "../provider/importer.ts"

/** Times are in milliseconds. */
export interface Span {
  readonly from: number
  readonly to: number
}

/** A run that the thread has in the session. */
export interface KnownRun extends Span {
  readonly runId: string
  readonly kind: RunKind
  readonly position: string | null
  /** A run that a kill cut off is on record until the next start, long after its agent has gone. */
  readonly origin: "heddle" | "killed" | "outside"
  /** Its message, and then its steers. */
  readonly texts: ReadonlyArray<string>
}

export interface NativeTurn extends Span {
  readonly start: RunStart
  readonly parts: ReadonlyArray<ImportedItem | ImportedUsage>
  readonly end: RunEnd
  /** What the reader could not read in it. */
  readonly problems: ReadonlyArray<string>
}

export interface OutsideTurn extends NativeTurn {
  /** The agent held just what the thread shows before this turn. */
  readonly followsHead: boolean
}

const timeOf = ({ at }: { readonly at: string | null }): number => Date.parse(at ?? "")
const latest = (time: number, part: { readonly at: string | null }): number => Math.max(time, timeOf(part) || time)

/** When Heddle last looked: at the start of the newest run that did not follow straight on from another. Newest first. */
export const lastLook = (runs: ReadonlyArray<Span>): number | undefined =>
  runs.find((run, at) => run.from !== runs[at + 1]?.to)?.from

export const turnsIn = (parts: ReadonlyArray<SessionPart>): ReadonlyArray<NativeTurn> => {
  const turns: Array<NativeTurn> = []
  const problems: Array<string> = []
  let open: { readonly start: RunStart; readonly parts: Array<ImportedItem | ImportedUsage> } | undefined
  for (const part of parts) {
    if (part.type === "problem") problems.push(part.message)
    else if (part.type === "run_start") open = { start: part, parts: [] }
    else if (part.type === "item" || part.type === "usage") open?.parts.push(part)
    else if (part.type === "run_end" && open !== undefined) {
      const from = timeOf(open.start)
      turns.push({
        ...open,
        end: part,
        from,
        to: [...open.parts, part].reduce(latest, from),
        problems: problems.splice(0),
      })
    }
  }
  // A turn with no time cannot be told from Heddle's own. No agent writes one.
  return turns.filter(({ from }) => !Number.isNaN(from))
}

/** An agent may trim a message, and is sent no lone surrogate. */
const squeezed = (text: string): string => text.replace(/[\s\p{Surrogate}\uFFFD]+/gu, "")

/** Heddle may put missed history or a merged fork's report before a message. */
const says = ({ start }: NativeTurn, text: string): boolean =>
  start.prompt !== null && squeezed(start.prompt.text).includes(squeezed(text))

/** The turns that one of Heddle's own runs made. Any other in its time came from a second program on the session. */
const turnsOf = (run: KnownRun, turns: ReadonlyArray<NativeTurn>): ReadonlyArray<NativeTurn> => {
  const during = turns.filter(({ from }) => run.from <= from && from <= run.to)
  const last = turns.find(({ end }) => end.cursor !== null && end.cursor.position === run.position)
  if (last !== undefined) return [...during.filter(({ from }) => from <= last.from), last]

  const spoken = run.texts.flatMap((text) => during.find((turn) => says(turn, text)) ?? [])
  const [first] = spoken
  if (first === undefined) return run.origin !== "killed" ? during : run.kind === "turn" ? [] : during.slice(0, 1)
  // History that Heddle gave the session can look like turns before the message.
  const isAlone = run.position === null || first.end.cursor !== null
  return during.filter(
    (turn) =>
      spoken.includes(turn) ||
      (turn.from <= first.from ? isAlone : turn.start.kind === "compaction" && run.origin !== "killed"),
  )
}

/** What a turn has gained since it joined, if it was still under way then. */
const restOf = (turn: NativeTurn, joinedUntil: number): NativeTurn | null => {
  const parts = turn.parts.filter((part) => timeOf(part) > joinedUntil)
  const keys = new Set(parts.flatMap((part) => (part.type === "item" && part.key) || []))
  const whole = parts.filter(
    (part) => part.type === "usage" || part.parentKey === undefined || keys.has(part.parentKey),
  )
  const isNews = whole.some((part) => part.type === "item" && !part.aside)
  return isNews ? { ...turn, start: { ...turn.start, kind: "turn", prompt: null }, parts: whole } : null
}

/**
 * Those of a session's turns that the thread lacks. `runs` are its runs in that session since the last look, and
 * `lastEnd` is when its newest run in any session ended.
 */
export const outsideTurns = (
  turns: ReadonlyArray<NativeTurn>,
  runs: ReadonlyArray<KnownRun>,
  { headRunId, lastEnd }: { readonly headRunId: string | null; readonly lastEnd: number },
): ReadonlyArray<OutsideTurn> => {
  const runOf = new Map<NativeTurn, KnownRun>()
  for (const run of runs) if (run.origin !== "outside") for (const turn of turnsOf(run, turns)) runOf.set(turn, run)
  const joined = runs.filter(({ origin }) => origin === "outside").toSorted((a, b) => b.to - a.to)

  const found: Array<OutsideTurn> = []
  let followsHead = false
  for (const turn of turns) {
    const isPart = ({ from, to }: Span) =>
      turn.from === from || (turn.start.prompt === null && from < turn.from && turn.from <= to)
    const earlier = joined.find(isPart)
    const run = earlier ?? runOf.get(turn)
    const news = run === undefined ? turn : earlier === undefined ? null : restOf(turn, earlier.to)
    if (run !== undefined) followsHead = run.runId === headRunId && run.position !== null && news === null
    if (news === null) continue

    // Work that is not shown has no turn to be known by, so only its time tells whether it has been paid for.
    const parts = news.parts.filter(
      (part) => part.type === "item" || part.spentIn === undefined || timeOf(part) > lastEnd,
    )
    found.push({ ...news, parts, followsHead, end: { ...news.end, cursor: followsHead ? news.end.cursor : null } })
    followsHead &&= news.end.cursor !== null
  }
  return found
}

/** Puts the turns of several sessions in the order of their times. Only the first session's follow the head. */
export const inOrder = <Turn extends OutsideTurn & { readonly session: unknown }>(
  turns: ReadonlyArray<Turn>,
): ReadonlyArray<Turn> => {
  const sorted = turns.toSorted((a, b) => a.from - b.from)
  const mixedFrom = sorted.findIndex(({ session }) => session !== sorted[0]?.session)
  return sorted.map((turn, at) =>
    mixedFrom === -1 || at < mixedFrom ? turn : { ...turn, followsHead: false, end: { ...turn.end, cursor: null } },
  )
}
