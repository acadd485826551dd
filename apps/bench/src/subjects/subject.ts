import type { Launch } from "../processes/child.ts"
import type { Timed } from "../processes/timing.ts"
import type { Message } from "../workload/conversation.ts"

/** What a user does with threads. Each operation reports its own time, so that no subject pays for the harness. */
export interface Threads {
  /** Gives the new thread's id. */
  create(): Promise<string>
  /** Sends a message, and gives the reply once it is stored. */
  turn(thread: string, prompt: string): Promise<Timed<string>>
  /** Gives the id of a new thread with the same history. */
  fork(thread: string): Promise<Timed<string>>
  /** Takes back the turn that was just made. */
  rollback(thread: string): Promise<Timed<unknown>>
  /** The last `limit` messages, or all of them. */
  read(thread: string, limit?: number): Promise<Timed<ReadonlyArray<Message>>>
}

/** Something to measure, set up in a scratch folder. */
export interface Subject {
  readonly version: string
  readonly launch: Launch
  readonly database: string
  connect(url: string): Threads
}

export interface Setting {
  readonly home: string
  readonly modelUrl: string
}

export const PEER_NAMES = ["opencode", "langgraph", "langgraph-delta"] as const
export const SUBJECT_NAMES = ["heddle", ...PEER_NAMES, "floor"] as const
export type SubjectName = (typeof SUBJECT_NAMES)[number]

export const LABELS: Readonly<Record<SubjectName, string>> = {
  heddle: "Heddle",
  opencode: "opencode",
  langgraph: "LangGraph",
  "langgraph-delta": "LangGraph delta",
  floor: "Floor",
}
