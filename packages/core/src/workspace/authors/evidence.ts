import type { FileChange } from "@heddle/contracts"
import type { BytePath } from "../../files/paths.ts"
import type { Command } from "../../process/leftRunning.ts"
import type { Checkout } from "../git/ignore/repository.ts"
import type { Facts } from "../git/stamp.ts"
import type { Entry } from "../git/tree.ts"
import type { Mv } from "./mv.ts"

/** What a capture saw beside the files' contents. Every time here is the machine's own, as a file's times are. */
export interface Sighting {
  /** When the capture began. */
  readonly at: number
  readonly files: ReadonlyMap<BytePath, Facts>
  /** The captured folder itself has the empty path. */
  readonly folders: ReadonlyMap<BytePath, Facts>
  /** When the repository's refs or index last changed. */
  readonly gitChangedAt: number
  /** Absent from a sample, which keeps only what had changed of late. */
  readonly whole?: {
    readonly root: BytePath
    readonly ignored: ReadonlyMap<BytePath, Entry>
    readonly oversized: ReadonlyArray<BytePath>
    readonly repository: Checkout | undefined
  }
}

/** The folder at one moment of a run. */
export interface Sample {
  readonly snapshot: string
  readonly sighting?: Sighting | undefined
}

/**
 * A time in which the run may have written files. Outside all of them it wrote none.
 *
 * - `call`: a tool call or a hook was under way.
 * - `margin`: one had only just ended, or the session was being opened.
 * - `command`: a command that an earlier call left running was at work, or a call beside a request.
 * - `doubt`: a call that a crash cut off may or may not have gone on.
 */
export interface Period {
  readonly kind: "call" | "margin" | "command" | "doubt"
  readonly from: number
  readonly to: number
}

export interface RunEvidence {
  readonly startedAt: number
  /** It has no sighting after a crash. */
  readonly first: Sample
  /** In order. */
  readonly between: ReadonlyArray<Sample>
  readonly last: Sample
  /** Null if the provider does not report its calls. Then every change is the run's. */
  readonly periods: ReadonlyArray<Period> | null
  readonly moves: ReadonlyArray<Mv>
  /** The commands that its calls began, and that outlive it. */
  readonly leftRunning?: ReadonlyArray<Command>
  /** Of a run that nobody watched, whose `first` is only some earlier snapshot: its edits, by the agent's account. */
  readonly edits?: ReadonlyArray<FileChange>
}

/** A file's times can lag behind the clock by this much. */
export const slackOf = ({ ctimeMs }: Pick<Facts, "ctimeMs">): number => (ctimeMs % 1000 === 0 ? 2000 : 20)

export const changedSince = (facts: Pick<Facts, "ctimeMs">, time: number): boolean =>
  facts.ctimeMs >= time - slackOf(facts)

/** All of a sighting that is needed to date the changes since `time`. */
export const recentPart = ({ at, files, folders, gitChangedAt }: Sighting, time: number): Sighting => {
  const recent = (all: Sighting["files"]) => new Map([...all].filter(([, facts]) => changedSince(facts, time)))
  return { at, files: recent(files), folders: recent(folders), gitChangedAt }
}
