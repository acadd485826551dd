import { isUtf8 } from "node:buffer"
import { buffer } from "node:stream/consumers"
import { splitRecords, toBytes } from "../../files/paths.ts"
import type { DiffStep, FileDiff, SnapshotDiff } from "../Snapshots.ts"
import { type Comparison, withComparison } from "./comparison.ts"
import { type Change, toFileChange } from "./diff.ts"
import { size } from "./limits.ts"
import type { Store } from "./Store.ts"
import { changesOfSeries } from "./series.ts"

/** Git's output is read to this many times the limit, so that one large file does not cut off all after it. */
const READ_AHEAD = 8

/** The line before each pair of trees. No line of a patch looks like it. */
const PAIR = /(?<=^|\n)[0-9a-f]{40} [0-9a-f]{40}\n/g

/** It takes three git processes for any number of steps, and a fourth if some text is not UTF-8. */
export const patchOf = async (
  store: Store,
  steps: ReadonlyArray<DiffStep>,
  maxBytes: number,
  signal: AbortSignal,
): Promise<SnapshotDiff> => {
  const files = await changesOfSeries(store, steps, signal)
  if (files.length === 0) return { files: [], patch: "" }

  return withComparison(store, files, signal, async (comparison) => {
    const counts = await readCounts(comparison)
    const sections = await readSections(comparison, maxBytes * READ_AHEAD, false)
    // A string cannot carry text in another encoding, so such a file goes as a binary patch.
    const asBinary = [...sections.values()].every((section) => isUtf8(section))
      ? undefined
      : await readSections(comparison, maxBytes * READ_AHEAD, true)
    const usable = (change: Change): Buffer | undefined => {
      const section = sections.get(change)
      return section && isUtf8(section) ? section : asBinary?.get(change)
    }
    const whole = files
      .map((changes) => changes.map(usable))
      .flatMap((parts) => (parts.every((part) => part !== undefined) ? Buffer.concat(parts) : []))
    return {
      files: files.flatMap((changes) => totalOf(changes, counts)),
      patch: bounded(whole, files.length, maxBytes),
    }
  })
}

type Counts = Pick<FileDiff, "additions" | "deletions">

const totalOf = (changes: ReadonlyArray<Change>, counts: ReadonlyMap<Change, Counts>): ReadonlyArray<FileDiff> => {
  const [first] = changes
  if (first === undefined) return []
  const to = changes.at(-1)?.to
  const sum = (name: keyof Counts) => changes.reduce((total, change) => total + (counts.get(change)?.[name] ?? 0), 0)
  const { path, kind } = toFileChange({ ...first, to })
  return [{ path, kind: to ? kind : "deleted", additions: sum("additions"), deletions: sum("deletions") }]
}

const byChange = <A>({ order }: Comparison, values: ReadonlyArray<A>): ReadonlyMap<Change, A> =>
  new Map(values.flatMap((value, at) => (order[at] ? [[order[at], value]] : [])))

/** Records are "<added>\t<deleted>\t<path>", with dashes for a binary file. */
const readCounts = async (comparison: Comparison): Promise<ReadonlyMap<Change, Counts>> => {
  const counts = splitRecords(await buffer(comparison.run(["--numstat", "-z"]))).map((record) => {
    const [added, deleted] = record.replace(PAIR, "").split("\t")
    return { additions: Number(added) || 0, deletions: Number(deleted) || 0 }
  })
  return byChange(comparison, counts)
}

/** The whole patch of each change, as far as `maxBytes` reach. */
const readSections = async (
  comparison: Comparison,
  maxBytes: number,
  allBinary: boolean,
): Promise<ReadonlyMap<Change, Buffer>> => {
  let text = ""
  for await (const chunk of comparison.run(["--binary"], allBinary)) {
    text += chunk.toString("latin1")
    if (text.length > maxBytes) break
  }
  const sections = text.slice(0, maxBytes).split(PAIR).slice(1).flatMap(sectionsOf)
  return byChange(comparison, (text.length > maxBytes ? sections.slice(0, -1) : sections).map(toBytes))
}

const sectionsOf = (patch: string): ReadonlyArray<string> => {
  const sections: Array<string> = []
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    // A file that became a link has two parts under the same heading.
    const continues = sections.at(-1)?.startsWith(part.slice(0, part.indexOf("\n") + 1))
    sections.push(continues ? `${sections.pop()}${part}` : part)
  }
  return sections
}

const bounded = (sections: ReadonlyArray<Buffer>, total: number, maxBytes: number): string => {
  const kept = []
  let room = maxBytes
  for (const section of sections) {
    if (section.length > room) continue
    kept.push(section)
    room -= section.length
  }
  const patch = Buffer.concat(kept).toString()
  if (kept.length === total) return patch
  return `# This patch was cut to ${size(maxBytes)}, and leaves out ${total - kept.length} of ${total} files.\n${patch}`
}
