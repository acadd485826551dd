import { lastStage, type Measured } from "../history/results.ts"
import { median } from "../processes/timing.ts"
import { PEER_NAMES, type SubjectName } from "../subjects/subject.ts"
import { bytes, figure, mebibytes, milliseconds } from "./figures.ts"

/** The length of thread that the targets are set for. */
export const TARGET_TURNS = 1000

/** One row of the first table. Less is better in all of them. */
export interface Target {
  readonly name: string
  readonly goal: string
  readonly of: (subject: Measured) => number
  readonly show: (value: number) => string
  /** The ratio is to the best of these. */
  readonly rivals: ReadonlyArray<SubjectName>
  readonly holds: { readonly value: (value: number) => boolean } | { readonly ratio: (ratio: number) => boolean }
}

type Operation = "turn" | "fork" | "forkAndTurn" | "rollback" | "page" | "all"

const timeOf =
  (operation: Operation) =>
  (subject: Measured): number =>
    median(lastStage(subject)[operation])

const faster = (name: string, of: Target["of"], times: number): Target => ({
  name,
  goal: `${times}× the best peer`,
  of,
  show: milliseconds,
  rivals: PEER_NAMES,
  holds: { ratio: (ratio) => ratio >= times },
})

export const TARGETS: ReadonlyArray<Target> = [
  { ...faster("one more turn", timeOf("turn"), 12), goal: "12× opencode", rivals: ["opencode"] },
  {
    ...faster("a turn of the shortest thread", ({ stages }) => median(stages[0]?.turn ?? []), 1),
    goal: "no slower than LangGraph",
    rivals: ["langgraph", "langgraph-delta"],
  },
  faster("fork", timeOf("fork"), 100),
  {
    name: "bytes a fork adds",
    goal: "under 4 KB",
    of: (subject) => lastStage(subject).forkBytes,
    show: bytes,
    rivals: PEER_NAMES,
    holds: { value: (value) => value < 4000 },
  },
  faster("fork and its first turn", timeOf("forkAndTurn"), 5),
  faster("rollback without files", timeOf("rollback"), 50),
  faster("last 50 items", timeOf("page"), 2),
  faster("all items", timeOf("all"), 2),
  {
    name: "database bytes per byte of text",
    goal: "at most 3",
    of: (subject) => lastStage(subject).bytesPerTextByte,
    show: figure,
    rivals: PEER_NAMES,
    holds: { value: (value) => value <= 3 },
  },
  faster("start to first answer", ({ start }) => median(start), 2),
  {
    name: "memory after the turns",
    goal: "below the best peer",
    of: (subject) => median(lastStage(subject).memoryBytes),
    show: mebibytes,
    rivals: PEER_NAMES,
    holds: { ratio: (ratio) => ratio > 1 },
  },
]

export interface Judgement {
  /** The best rival's figure over the subject's, or null if either is missing. */
  readonly ratio: number | null
  readonly verdict: "met" | "MISSED" | "not judged"
}

export const judge = (
  { of, rivals, holds }: Target,
  subjects: ReadonlyArray<Measured>,
  judged: SubjectName = "heddle",
): Judgement => {
  const subject = subjects.find(({ name }) => name === judged)
  if (subject === undefined) return { ratio: null, verdict: "not judged" }

  const figures = subjects.filter(({ name }) => rivals.includes(name)).map(of)
  const ratio = figures.length === 0 ? null : Math.min(...figures) / of(subject)
  if ("value" in holds) return { ratio, verdict: holds.value(of(subject)) ? "met" : "MISSED" }
  if (ratio === null) return { ratio, verdict: "not judged" }
  if (!holds.ratio(ratio)) return { ratio, verdict: "MISSED" }
  // A rival that was left out might have been the best one.
  return { ratio, verdict: figures.length === rivals.length ? "met" : "not judged" }
}
