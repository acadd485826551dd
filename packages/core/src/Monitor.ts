import type { StorageFailed } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Commit } from "./thread/Owner.ts"

export interface Load {
  readonly activeRuns: number
  readonly queuedRuns: number
  /** The active runs that wait for capacity. */
  readonly linedUpRuns: number
  /** The active runs that wait for an approval or an answer. */
  readonly askingRuns: number
  readonly sessions: number
}

/** Ids and names from closed sets. Never what somebody wrote. */
export type SpanAttributes = Readonly<Record<string, string | undefined>>

/** What the engine tells of its own work. The calls are synchronous, so they must only take note. */
export interface Monitoring {
  /** Hands over a way to ask how busy the engine is. */
  readonly opened: (load: Effect.Effect<Load, StorageFailed>) => void
  readonly stored: (writes: number, seconds: number) => void
  readonly published: (commit: Commit) => void
  readonly span: (
    name: string,
    attributes?: SpanAttributes,
  ) => <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** Adds to the innermost span, and marks it as failed if the tag of an error is given. */
  readonly annotate: (attributes: SpanAttributes, error?: string) => Effect.Effect<void>
}

export const unmonitored: Monitoring = {
  opened: () => {},
  stored: () => {},
  published: () => {},
  span: () => (work) => work,
  annotate: () => Effect.void,
}

export class Monitor extends Context.Reference<Monitor>()("heddle/Monitor", { defaultValue: () => unmonitored }) {}
