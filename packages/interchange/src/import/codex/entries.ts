import type { ImportedUsage, RunEnd } from "@heddle/core"
import type { Place } from "../jsonl.ts"
import type { Said } from "./said.ts"

/** A record to show. Its content is read again when its turn comes. */
export interface Entry {
  readonly place: Place
  /** Of a message: tells whether two records hold the same one. */
  readonly digest?: string
  readonly kind: `${Said["role"]}/${Said["source"]}` | "item" | "compaction"
}

export interface CallRecords {
  readonly called?: true
  /** The call itself, if it is a script. */
  readonly script?: Place
  /** The result that the model got, and Codex's own account. */
  readonly output?: Place
  readonly account?: Place
}

export interface Turn {
  /** Null in files from before turns had ids. */
  readonly id: string | null
  readonly key: string
  readonly startedAt: string | null
  /** Whether `task_started` began it. Otherwise only the next prompt ends it. */
  readonly marked: boolean
  /** It is a fork's parent's. */
  readonly copied: boolean
  entries: Array<Entry>
  readonly usage: Array<ImportedUsage>
  /** By the id of the call. */
  readonly calls: Map<string, CallRecords>
  endedAt: string | null
  outcome: RunEnd["outcome"] | null
  error: string | null
  tokensBefore?: number
  totalTokens: number
  /** The size of the context after its last request. */
  heldTokens?: number | undefined
  /** Up to its end, Codex may read something other than is shown. */
  damaged: boolean
}

export const isPrompt = ({ kind }: Entry): boolean => kind.startsWith("user/")
