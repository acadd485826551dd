import type { RunEnd, SessionPart } from "@heddle/core"
import { encodePosition, type Position } from "@heddle/providers/codex/records"
import { titleFrom } from "../fields.ts"
import type { Place, Rereader } from "../jsonl.ts"
import { recordsSince, type Tail } from "../tail.ts"
import { isPrompt, type Turn } from "./entries.ts"
import { factsOf, idsOf, rolloutsAround, startOf } from "./files.ts"
import { historyOf } from "./history.ts"
import { decodeLine } from "./lines.ts"
import { eventOnlyReplies, partsOf, promptAt, shownEntries, untypedIn } from "./parts.ts"
import { Turns } from "./Turns.ts"
import { spentBy, spentInOlderFiles, unclaimedSubagents } from "./unshown.ts"

export interface CodexTail extends Tail {
  /** The newest one that the thread has in the session. */
  readonly position: Position | null
  /** The rollouts that were begun since. */
  readonly files: ReadonlyArray<string>
}

const endOf = (turn: Turn, nativeId: string | null, instructions: string | null): RunEnd => {
  const { id: turnId, totalTokens, heldTokens, error } = turn
  const closing = turn.entries.at(-1)?.kind
  const answered = !turn.marked && (closing === "compaction" || closing?.startsWith("assistant/"))
  const outcome = turn.outcome ?? (error !== null ? "failed" : answered ? "completed" : "interrupted")
  const whole = nativeId !== null && turnId !== null && turn.outcome !== null && !turn.damaged
  const cursor = whole
    ? { nativeId, position: encodePosition({ turnId, totalTokens, heldTokens, instructions }) }
    : null
  return { type: "run_end", at: turn.endedAt, outcome, cursor, ...(outcome === "failed" && error ? { error } : {}) }
}

/** Two passes: the first finds the turns that were not taken back, and the second reads their records. */
export async function* readCodex(path: string, rereader: Rereader, tail?: CodexTail): AsyncGenerator<SessionPart> {
  // The file of a newer rewind may leave some of the turns since then in an older one.
  const fromMiddle = tail !== undefined && !(startOf(idsOf(path).rewind) >= tail.since)
  const turns = new Turns(fromMiddle ? tail.position?.totalTokens : 0)
  yield* turns.read(
    fromMiddle ? historyOf(path, Number.POSITIVE_INFINITY, [], recordsSince(path, tail.since)) : historyOf(path),
  )
  const facts = { ...factsOf(turns.meta), ...(tail && { nativeId: idsOf(path).thread, cwd: tail.cwd }) }
  const lineAt = async (place: Place) => decodeLine(await rereader.at(place))
  const reading = { path, cwd: facts.cwd ?? "/", lineAt, shown: new Set([facts.nativeId]) }
  const opening = turns.all.find(({ entries }) => entries.some(isPrompt))
  const first = opening && shownEntries(opening).find(isPrompt)
  const title = first ? titleFrom((await promptAt(opening, first, reading)).text) : null
  yield { type: "session", ...facts, title, model: turns.model }

  // In a tail, the history that Heddle itself gave the thread lies outside every marked turn.
  const isAsked = ({ marked, startedAt }: Turn) => !tail || (marked && Date.parse(startedAt ?? "") >= tail.since)
  const shown = turns.all.filter((turn) => turn.entries.length > 0 && isAsked(turn))
  let holdsLess = false
  for (const turn of shown) {
    const entries = shownEntries(turn)
    const asked = entries.find(isPrompt)
    const prompt = asked === undefined ? null : await promptAt(turn, asked, reading)
    const kind = asked === undefined && entries.some(({ kind }) => kind === "compaction") ? "compaction" : "turn"
    yield { type: "run_start", key: turn.key, kind, at: turn.startedAt, prompt }
    yield* partsOf(
      turn,
      entries.filter((entry) => entry !== asked),
      reading,
    )
    yield* untypedIn(turn)
    if (turn === shown.at(-1)) {
      const files = tail?.files ?? (await rolloutsAround(path))
      const empty = turns.all.filter(({ entries }) => entries.length === 0)
      for (const other of [...empty, ...turns.rewound]) yield* spentBy(other, reading)
      if (!fromMiddle) yield* spentInOlderFiles([...turns.all, ...turns.rewound], files, reading)
      if (facts.nativeId !== null) yield* unclaimedSubagents(facts.nativeId, files, reading)
    }
    holdsLess = eventOnlyReplies(turn).length > 0 || (holdsLess && kind !== "compaction")
    yield endOf(turn, holdsLess ? null : facts.nativeId, tail?.position?.instructions ?? null)
  }
}
