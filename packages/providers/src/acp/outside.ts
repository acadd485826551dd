/** ACP tells nothing of turns that a person makes in the agent itself, so they are read from a known program's own record. */
import { ImportFailed } from "@heddle/contracts"
import type { OutsideQuery, OutsideReader, RunEnd, SessionPart } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { decodePosition, encodePosition } from "./position.ts"
import type { AcpOptions, Recorded } from "./program.ts"
import { recognise } from "./programs.ts"

/** Ends each turn, with a position from which the driver can resume. */
const withEnds = (
  records: ReadonlyArray<Recorded>,
  { nativeId, position: last }: OutsideQuery["sessions"][number],
  keptUntil: number,
): ReadonlyArray<SessionPart> => {
  const parts: Array<SessionPart> = []
  let position = Option.getOrNull(decodePosition(last ?? ""))
  let end: RunEnd | null = null
  for (const record of records) {
    // What came until then is in the position already.
    const isNew = Date.parse(record.at ?? "") > keptUntil
    if (record.type === "diverged") {
      position = null
      continue
    }
    const compacts = record.type === "item" && record.body.type === "compaction"
    if (record.type === "run_start" || end === null || (compacts && end.outcome !== "interrupted")) {
      const kind = compacts ? "compaction" : "turn"
      const begun = { type: "run_start", key: `${record.at}`, kind, at: record.at, prompt: null } as const
      parts.push(...(end === null ? [] : [end]), record.type === "run_start" ? record : begun)
      // Heddle's own turns count again, since no two turns may have the same position.
      if (position !== null) position = { ...position, runs: position.runs + 1 }
    }
    if (record.type === "item" || record.type === "usage") parts.push(record)
    if (record.type === "usage" && !record.isEstimate && position !== null && isNew) {
      const { input, cacheRead, cacheWrite, output } = record.usage
      const contextTokens = input + cacheRead + cacheWrite + output
      position = { ...position, spentUsd: position.spentUsd + (record.costUsd ?? 0), contextTokens }
    }
    // By its own settings, an agent keeps more than the summary, and may lose the thread's instructions.
    if (compacts && isNew) position = null
    if (record.type === "usage" && end?.outcome === "completed") continue
    end = { type: "run_end", at: record.at, outcome: compacts ? "completed" : "interrupted", cursor: null }
    if (record.type !== "answered") continue
    const { error, tip } = record
    const cursor = position && error === undefined ? { nativeId, position: encodePosition({ ...position, tip }) } : null
    end = { ...end, cursor, ...(error === undefined ? { outcome: "completed" } : { outcome: "failed", error }) }
  }
  return end === null ? parts : [...parts, end]
}

/** Undefined for an agent whose record Heddle cannot read. */
export const acpOutside = (options: AcpOptions): OutsideReader["read"] | undefined => {
  const known = recognise(options)
  if (known === undefined) return undefined
  const read = known.program.records(known.line)
  return ({ sessions, ...query }) =>
    Effect.forEach(sessions, (session) =>
      Effect.map(
        read(session.nativeId, query),
        (records) => [session.nativeId, withEnds(records, session, query.keptUntil)] as const,
      ),
    ).pipe(
      Effect.mapBoth({ onSuccess: (ends) => new Map(ends), onFailure: ({ message }) => new ImportFailed({ message }) }),
    )
}
