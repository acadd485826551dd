import type { HeddleError, ItemBody, ModelSelection, TokenUsage } from "@heddle/contracts"
import type * as Effect from "effect/Effect"
import type { SessionFacts } from "../../provider/importer.ts"
import type { Settings } from "../../Settings.ts"
import type { Registry } from "../Registry.ts"
import type { Home } from "./placement.ts"

/** What differs between a first import and a later one: the events before the session's runs, and after them. */
export interface Destination {
  /** How many of the session's runs the thread has already. */
  readonly shared: number
  readonly counted: ReadonlyMap<string, TokenUsage>
  /** The last bad line that the thread tells of. */
  readonly toldUpTo: number
  readonly preferred: ModelSelection | undefined
  readonly begin: (facts: SessionFacts, home: Home, startedAt: string) => void
  readonly conclude: (reading: Reading) => Effect.Effect<Conclusion, HeddleError, Registry | Settings>
}

/** A session that has been read to its end. */
export interface Reading {
  readonly facts: SessionFacts
  readonly home: Home
  readonly firstPrompt: string | null
  readonly now: string
  /** Ends the last run with these items. */
  readonly finish: (notices: ReadonlyArray<ItemBody>) => void
}

export interface Conclusion {
  readonly lastRunId: string
  readonly notes: ReadonlyArray<string>
}
