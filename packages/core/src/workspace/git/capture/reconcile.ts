import { constants, type Stats } from "node:fs"
import { access } from "node:fs/promises"
import { ABSENT, hasCode, inBatches, UNREADABLE } from "../../../files/disk.ts"
import { type BytePath, toBytes, toText } from "../../../files/paths.ts"
import { type Disk, takingTurns } from "../direct.ts"
import { type Facts, factsOf } from "../facts.ts"
import { type Limits, tooManyBytes } from "../limits.ts"
import { type Entry, LEFT_OUT_FILE, same } from "../tree.ts"
import type { Witness } from "../Witness.ts"
import type { KeptIndex, Update } from "./KeptIndex.ts"
import type { Survey } from "./Walker.ts"

interface Input {
  readonly root: BytePath
  readonly index: Pick<KeptIndex, "sizes" | "marks">
  readonly survey: Survey
  /** Awaited late, so that the passes over every path run while git is still looking. */
  readonly touched: Promise<ReadonlyArray<BytePath>>
  readonly limits: Limits
  readonly witness: Witness
  readonly disk: Disk
  readonly signal: AbortSignal
}

export interface Reconciled extends Update {
  readonly oversized: ReadonlyArray<BytePath>
  /** Those of the files to read. */
  readonly facts: ReadonlyMap<BytePath, Facts>
}

/** Works out what the index needs to match the folder. The limits are checked here, before anything is stored. */
export const reconcile = async (input: Input): Promise<Reconciled> => {
  const { root, index, survey, touched, limits, witness, disk, signal } = input
  const marks = new Map(survey.marks)
  const edits = new Map<BytePath, Entry | undefined>()
  const reads = new Map<BytePath, number>()
  const facts = new Map<BytePath, Facts>()
  const oversized: Array<BytePath> = []

  let knownBytes = 0
  const unknown = new Set<BytePath>()
  for (const path of survey.files) {
    const size = index.sizes.get(path)
    if (size === undefined || size > limits.maxFileBytes) unknown.add(path)
    else knownBytes += size
  }
  for (const path of index.sizes.keys()) if (!survey.files.has(path)) edits.set(path, undefined)
  for (const path of await touched) {
    if (!survey.files.has(path) || unknown.has(path)) continue
    unknown.add(path)
    knownBytes -= index.sizes.get(path) ?? 0
  }

  let totalBytes = 0
  const count = (bytes: number) => {
    totalBytes += bytes
    if (totalBytes > limits.maxTotalBytes) throw tooManyBytes(toText(root), limits)
  }
  count(knownBytes)
  const inspect = witness.hasRoomFor(unknown.size) ? witness.inspect : disk.inspect
  const pause = takingTurns(signal)
  await inBatches([...unknown], signal, async (path) => {
    await pause()
    const stats = await measure(`${root}/${path}`, inspect)
    if (stats === "gone") edits.set(path, undefined)
    else if (stats === "unreadable") marks.set(path, LEFT_OUT_FILE)
    else if (stats.size > limits.maxFileBytes) {
      marks.set(path, LEFT_OUT_FILE)
      oversized.push(path)
    } else {
      reads.set(path, stats.size)
      facts.set(path, factsOf(stats))
      count(stats.size)
    }
  })

  for (const path of index.marks.keys()) if (!marks.has(path)) edits.set(path, undefined)
  for (const [path, mark] of marks) if (!same(mark, index.marks.get(path))) edits.set(path, mark)
  return { edits, reads, facts, oversized: oversized.sort() }
}

/** One file that git cannot read would fail the whole capture. */
const measure = async (path: BytePath, inspect: Disk["inspect"]): Promise<Stats | "gone" | "unreadable"> => {
  try {
    const stats = await inspect(path)
    if (stats?.isSymbolicLink()) return stats
    if (!stats?.isFile()) return "gone"
    const isOwnersToRead = stats.uid === process.getuid?.() && (stats.mode & constants.S_IRUSR) !== 0
    if (!isOwnersToRead) await access(toBytes(path), constants.R_OK)
    return stats
  } catch (error) {
    if (hasCode(error, ABSENT)) return "gone"
    if (hasCode(error, UNREADABLE)) return "unreadable"
    throw error
  }
}
