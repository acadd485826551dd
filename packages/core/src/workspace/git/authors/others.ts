import type { BytePath } from "../../../files/paths.ts"
import {
  type Author,
  authorOfFile,
  authorOfFolder,
  authorOfGit,
  type Interval,
  isWithin,
} from "../../authors/author.ts"
import type { RunEvidence } from "../../authors/evidence.ts"
import { compareEach, type Difference, type FolderChange } from "../compare.ts"
import type { Details } from "../details.ts"
import type { Change } from "../diff.ts"
import { mergeEntry } from "../mergeEntry.ts"
import { LooseObjects } from "../objects.ts"
import { changesRepository } from "../repository/moves.ts"
import { footprint } from "../restore/compose.ts"
import type { Revision } from "../revise.ts"
import type { Store } from "../Store.ts"
import { EMPTY_TREE, type Entry, identical } from "../tree.ts"

/** What others changed while a run ran. */
export interface OthersPart {
  /** Makes those changes in the run's first snapshot. */
  readonly revision: Required<Pick<Revision, "files" | "folders" | "details">>
  readonly disputed: ReadonlyArray<BytePath>
  readonly presumed: ReadonlyArray<BytePath>
  readonly gitDisputed: boolean
}

export const nobodyElse: OthersPart = {
  revision: { files: new Map(), folders: [], details: {} },
  disputed: [],
  presumed: [],
  gitDisputed: false,
}

type Signed<A> = A & { readonly author: Author }

const addTo = <A>(lists: Map<BytePath, Array<A>>, path: BytePath, item: A): void => {
  lists.set(path, [...(lists.get(path) ?? []), item])
}

const isOthers = ({ author }: { readonly author: Author }): boolean => author === "other"

/**
 * Goes from each sample to the next, and dates every change. `whole` leads from the first snapshot to the last.
 * The `known` authors need no date.
 */
export const othersPart = async (
  store: Store,
  evidence: RunEvidence,
  whole: Difference,
  known: ReadonlyMap<BytePath, Author>,
  signal: AbortSignal,
): Promise<OthersPart> => {
  const { periods, first, between, last, startedAt } = evidence
  if (periods === null) return nobodyElse
  // After a crash, gc may have freed samples. The others then date their changes, only less exactly.
  const objects = new LooseObjects(store.directory)
  const samples = [...between.filter(({ snapshot }) => snapshot === EMPTY_TREE || objects.has(snapshot)), last]
  const steps = samples.map(({ snapshot }, at) => ({ from: (samples[at - 1] ?? first).snapshot, to: snapshot }))
  const isOneStep = steps.filter(({ from, to }) => from !== to).length === 1
  const differences = isOneStep ? undefined : await compareEach(store, steps, signal)

  const files = new Map<BytePath, Array<Signed<Change>>>()
  const folders = new Map<BytePath, Array<Signed<FolderChange>>>()
  const gitAuthors = new Set<Author>()
  for (const [at, { sighting }] of samples.entries()) {
    if (sighting === undefined || steps[at]?.from === steps[at]?.to) continue
    const { changes, permissions, from, to, ...difference } = differences?.[at] ?? whole
    const interval: Interval = { since: samples[at - 1]?.sighting?.at ?? startedAt, sighting, periods }
    for (const change of [...changes, ...permissions]) {
      const author = known.get(change.path) ?? authorOfFile(interval, change.path, change.from === undefined)
      addTo(files, change.path, { ...change, author })
    }
    for (const change of difference.folders) {
      addTo(folders, change.path, {
        ...change,
        author: authorOfFolder(interval, change.path, change.from === undefined),
      })
    }
    if (changesRepository(from.git, to.git)) {
      // With no sample after a run's last call, a later commit of a person's would pass for the run's.
      const isUndated = evidence.edits !== undefined && !isWithin(periods, sighting.gitChangedAt)
      const author = authorOfGit(interval)
      gitAuthors.add(isUndated && author !== "other" ? "disputed" : author)
    }
  }

  const edits = new Map<BytePath, Entry | undefined>()
  const disputed: Array<BytePath> = []
  const presumed: Array<BytePath> = []
  for (const [path, changes] of files) {
    const by = (author: Author) => changes.some((change) => change.author === author)
    if (by("presumed")) presumed.push(path)
    if (by("disputed")) disputed.push(path)
    else if (by("other")) {
      // The file as it would be had the run done nothing.
      const undoing = changes.flatMap((change) => (isOthers(change) ? [] : { path, from: change.to, to: change.from }))
      const without = await mergeEntry(store, undoing.reverse(), changes.at(-1)?.to, signal)
      if (typeof without === "string") disputed.push(path)
      else if (!identical(without, changes[0]?.from)) edits.set(path, without)
    }
  }

  // One may have made a file where the other had a folder, and no snapshot holds both.
  const held = footprint(
    [...files].flatMap(([path, [first]]) => ((edits.has(path) ? edits.get(path) : first?.from) ? path : [])),
  )
  for (const [path, entry] of edits) {
    if (entry === undefined || !held.displaces(path)) continue
    edits.delete(path)
    disputed.push(path)
  }

  const gitIsOthers = gitAuthors.size === 1 && gitAuthors.has("other")
  const details: Details = {
    ...(gitIsOthers && { git: whole.to.git }),
    ...(!periods.some(({ kind }) => kind !== "margin") && { nested: whole.to.nested }),
  }
  return {
    revision: {
      files: edits,
      folders: [...folders.values()].filter((changes) => changes.every(isOthers)).flat(),
      details,
    },
    disputed,
    presumed,
    gitDisputed: !gitIsOthers && (gitAuthors.has("other") || gitAuthors.has("disputed")),
  }
}
