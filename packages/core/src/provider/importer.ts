import type { ImportFailed, ItemBody, ItemStatus, SessionFormat, TokenUsage } from "@heddle/contracts"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { Image, NativeCursor } from "./port.ts"

/** Reads the session files of other programs. It never writes to them. */
export interface SessionReader {
  /** With a null format, it is detected from the content. A file of another kind fails, and the message says why. */
  readonly read: (path: string, format: SessionFormat | null) => Stream.Stream<SessionPart, ImportFailed>
  /** The sessions in the agents' own folders. Subagents' files are not among them. */
  readonly discover: Effect.Effect<ReadonlyArray<SessionFile>, ImportFailed>
}

/** Every time is ISO 8601, or null where the file has none. */
type Time = string | null

export interface SessionFacts {
  readonly format: SessionFormat
  /** The agent's own id of the session. */
  readonly nativeId: string | null
  readonly title: string | null
  /** The folder that the agent worked in. It may be gone. */
  readonly cwd: string | null
  /** The newest one used. */
  readonly model: string | null
  readonly startedAt: Time
}

export interface SessionFile extends SessionFacts {
  readonly path: string
  readonly bytes: number
  readonly modifiedAt: string
}

/**
 * A session, in pieces small enough that neither a file nor a run is ever held whole:
 *
 *     session (run_start (item | usage)* run_end)*
 *
 * A `problem` may come anywhere, and a later `session` replaces the facts of an earlier one. The runs are the
 * conversation as it now stands, oldest first, without those that were rewound.
 */
export type SessionPart =
  | ({ readonly type: "session" } & SessionFacts)
  | RunStart
  | ImportedItem
  | ImportedUsage
  | RunEnd
  | { readonly type: "problem"; readonly line: number; readonly message: string }

export interface RunStart {
  readonly type: "run_start"
  /** Unique in the session, and the same when the file has grown: the id of the run's first record, say. */
  readonly key: string
  readonly kind: "turn" | "compaction"
  readonly at: Time
  /** What the user sent to begin a turn. Null for a compaction, or a turn that began by itself. */
  readonly prompt: { readonly text: string; readonly images: ReadonlyArray<Image> } | null
}

type UserMessage = Extract<ItemBody, { readonly type: "user_message" }>

/** A finished item: a tool call comes with its output, whole. The engine moves a long one to a blob. */
export interface ImportedItem {
  readonly type: "item"
  readonly at: Time
  /** A user's message here came in mid-run. It has `images` in place of attachments. */
  readonly body:
    | Exclude<ItemBody, { readonly type: "fork" | "user_message" }>
    | (Omit<UserMessage, "attachments"> & { readonly images: ReadonlyArray<Image> })
  /** `completed` by default. A call that has no result is `interrupted`. */
  readonly status?: Exclude<ItemStatus, "running">
  /** Needed only on a call that other items nest under. */
  readonly key?: string
  /** For a subagent's item: the key of its call, given earlier in this run. */
  readonly parentKey?: string
  /** A notice about the file, and no part of the conversation. A run is the same one with it or without. */
  readonly aside?: true
}

/** One request's, or the sum of several. Each is given once, and a fork's copy of its parent's not at all. */
export interface ImportedUsage {
  readonly type: "usage"
  readonly at: Time
  readonly model: string | null
  readonly usage: TokenUsage
  /** The file has no count of this request, so `usage` is worked out from what it does have. */
  readonly isEstimate?: boolean
  /** Where the file states it. Otherwise the engine prices the usage. */
  readonly costUsd?: number
  /** For work that is not shown, such as a rewound turn: its key, which is its run's if it ever was one. */
  readonly spentIn?: string
}

export interface RunEnd {
  readonly type: "run_end"
  readonly at: Time
  readonly outcome: "completed" | "interrupted" | "failed"
  /** Why it failed. */
  readonly error?: string
  /** As the format's driver would have given it, to fork at. With null, the run is told from the log. */
  readonly cursor: NativeCursor | null
}

/** What the engine needs in order to import. */
export interface Importer extends SessionReader {
  /** In whole pico-dollars at list prices, or null if the model has none. */
  readonly price: (model: string, usage: TokenUsage) => bigint | null
}

/** Reads what has happened in a provider's own sessions, where a person may go on without Heddle. It writes nothing. */
export interface OutsideReader extends Pick<Importer, "price"> {
  /**
   * The end of each session that it finds, by its id: every turn with a record since the time, Heddle's own too. One that
   * began earlier has no prompt. A turn has a cursor only if the session, up to there, ends with just the turns given.
   */
  readonly read: (query: OutsideQuery) => Effect.Effect<ReadonlyMap<string, ReadonlyArray<SessionPart>>, ImportFailed>
}

/** Times are in milliseconds since the epoch. */
export interface OutsideQuery {
  /** Each with the position of the thread's last run in it. */
  readonly sessions: ReadonlyArray<{ readonly nativeId: string; readonly position: string | null }>
  readonly since: number
  /** A turn that began before this time is given even if a later one has taken its place. */
  readonly keptUntil: number
  /** The thread's folder. */
  readonly cwd: string
}
