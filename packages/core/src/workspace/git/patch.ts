import { isUtf8 } from "node:buffer"
import { statSync } from "node:fs"
import { appendFile } from "node:fs/promises"
import { join } from "node:path"
import type { SnapshotDiff, Step } from "../Snapshots.ts"
import { type Change, diffWithMarks, toFileChange, withoutMarks } from "./diff.ts"
import { editTree } from "./editTree.ts"
import { size } from "./limits.ts"
import { LooseObjects } from "./objects.ts"
import { splitRecords, toBytes } from "./paths.ts"
import type { Store } from "./Store.ts"
import { EMPTY_TREE, isMark } from "./tree.ts"

/** Git's output is read to this many times the limit, so that one large file does not cut off all after it. */
const READ_AHEAD = 8

const DIFF = ["diff-tree", "-r", "--no-renames"]

export const patchOf = async (
  store: Store,
  step: Step,
  maxBytes: number,
  signal: AbortSignal,
): Promise<SnapshotDiff> => {
  const marked = await diffWithMarks(store, step, signal)
  const changes = withoutMarks(marked)
  if (changes.length === 0) return { files: [], patch: "" }
  const hasMarks = marked.some(({ from, to }) => isMark(from) || isMark(to))
  const { from, to } = hasMarks ? await treesOf(store, changes) : step

  const counts = parseCounts(await store.run([...DIFF, "--numstat", "-z", from, to, "--"], { signal }))
  const files = changes.map((change) => ({
    ...toFileChange(change),
    additions: 0,
    deletions: 0,
    ...counts.get(change.path),
  }))

  const read = (...config: ReadonlyArray<string>) =>
    readSections(store.stream([...config, ...DIFF, "--binary", from, to, "--"], { signal }), maxBytes * READ_AHEAD)
  const sections = await read()
  // A string cannot carry text in another encoding, so such a file goes as a binary patch.
  const asBinary = sections.every((section) => isUtf8(section))
    ? []
    : await read("-c", `core.attributesFile=${await allBinary(store)}`)
  const usable = sections.flatMap((section, at) => (isUtf8(section) ? section : (asBinary[at] ?? [])))
  return { files, patch: bounded(usable, files.length, maxBytes) }
}

/** An attributes file that makes every file binary. Appending never empties it under another diff that reads it. */
const allBinary = async (store: Store): Promise<string> => {
  const file = join(store.directory, "info", "all-binary")
  if (!statSync(file, { throwIfNoEntry: false })?.size) await appendFile(file, "* -diff\n")
  return file
}

/** Two trees with nothing but the changes, since git would show marks as submodules. */
const treesOf = async (store: Store, changes: ReadonlyArray<Change>): Promise<Step> => {
  const objects = new LooseObjects(store.directory)
  const side = (name: "from" | "to") =>
    editTree(objects, EMPTY_TREE, new Map(changes.map((change) => [change.path, change[name]])))
  const step = { from: await side("from"), to: await side("to") }
  await objects.flush()
  return step
}

/** Records are "<added>\t<deleted>\t<path>", with dashes for a binary file. */
const parseCounts = (output: Buffer) =>
  new Map(
    splitRecords(output).map((record) => {
      const [added, deleted, ...path] = record.split("\t")
      return [path.join("\t"), { additions: Number(added) || 0, deletions: Number(deleted) || 0 }]
    }),
  )

/** The whole patch of each path, as far as `maxBytes` reach. */
const readSections = async (output: AsyncIterable<Buffer>, maxBytes: number): Promise<Array<Buffer>> => {
  let text = ""
  for await (const chunk of output) {
    text += chunk.toString("latin1")
    if (text.length > maxBytes) break
  }
  const sections: Array<string> = []
  for (const part of text.slice(0, maxBytes).split(/(?<=\n)(?=diff --git )/)) {
    // A file that became a link has two parts under the same heading.
    const continues = sections.at(-1)?.startsWith(part.slice(0, part.indexOf("\n") + 1))
    sections.push(continues ? `${sections.pop()}${part}` : part)
  }
  return (text.length > maxBytes ? sections.slice(0, -1) : sections).map(toBytes)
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
