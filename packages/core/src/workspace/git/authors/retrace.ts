import type { FileChange } from "@heddle/contracts"
import { groupBy } from "effect/Array"
import { type BytePath, fromText, parentOf } from "../../../files/paths.ts"
import type { Author } from "../../authors/author.ts"
import type { RunEvidence } from "../../authors/evidence.ts"
import { readDetails } from "../details.ts"
import { readFolder } from "../editTree.ts"
import { inLayout, withPermissions } from "../layout.ts"
import { LooseObjects } from "../objects.ts"
import { revise } from "../revise.ts"
import type { Store } from "../Store.ts"
import { type Entry, isFile, REGULAR } from "../tree.ts"

/** An agent may write a tab of the indentation as spaces in its account. */
const unindented = (text: string): string => text.replace(/^[ \t]+/gm, "")

/** The text after the edits, or with `back` before them. Null if one has no diff, or does not fit. */
const patched = async (start: string, edits: ReadonlyArray<FileChange>, back: boolean): Promise<string | null> => {
  const { applyPatch, parsePatch, reversePatch } = await import("diff")
  const compareLine = (_at: number, line: string | undefined, _mark: string, wanted: string) =>
    back ? line === wanted : line !== undefined && unindented(line) === unindented(wanted)
  let text: string | false = start
  for (const { diff = "" } of back ? edits.toReversed() : edits) {
    try {
      const [patch] = parsePatch(fromText(diff))
      if (patch === undefined || patch.hunks.length === 0) return null
      text = applyPatch(text, back ? reversePatch(patch) : patch, { compareLine })
    } catch {
      // The agent's account is no valid diff.
      return null
    }
    if (text === false) return null
  }
  return text
}

/**
 * For a run that nobody watched, gives the first snapshot the edited files as the run found them. Taking the run's own
 * diffs back keeps what a person, or another turn, changed in the same file. A file where that fails is disputed.
 */
export const retrace = async (
  store: Store,
  { first, last, edits = [] }: RunEvidence,
): Promise<{ readonly snapshot: string; readonly authors: ReadonlyMap<BytePath, Author> }> => {
  const authors = new Map<BytePath, Author>()
  if (edits.length === 0) return { snapshot: first.snapshot, authors }
  const objects = new LooseObjects(store.directory)
  const entryIn = async (snapshot: string, path: BytePath): Promise<Entry | undefined> =>
    (await readFolder(objects, snapshot, parentOf(path))).get(path.slice(path.lastIndexOf("/") + 1))
  const textOf = async (entry: Entry | undefined) => (entry ? (await objects.read(entry.id)).toString("latin1") : "")
  const { layout } = await readDetails(objects, last.snapshot)

  const files = new Map<BytePath, Entry | undefined>()
  for (const [path, own] of Object.entries(groupBy(edits, (edit) => fromText(edit.path)))) {
    if (path.startsWith("/")) continue
    const [earlier, after] = [await entryIn(first.snapshot, path), await entryIn(last.snapshot, path)]
    // No snapshot holds an ignored file, and one that has gone again is dated like any other.
    if (after === undefined ? own.at(-1)?.kind !== "deleted" : !isFile(after)) continue
    if (earlier !== undefined && !isFile(earlier)) continue
    const text = await textOf(after)
    const forward = own.at(-1)?.kind === "deleted" ? null : await patched(await textOf(earlier), own, false)
    const isAlone = forward !== null && unindented(forward) === unindented(text)
    const before = isAlone ? null : await patched(text, own, true)
    const isMade = own[0].kind === "added"
    authors.set(path, isAlone || (isMade ? before === "" : before !== null) ? "run" : "disputed")
    if (before === null || isMade) continue
    const { mode = REGULAR, permissions } = inLayout(layout, path, after) ?? earlier ?? {}
    files.set(path, withPermissions({ mode, id: objects.add("blob", Buffer.from(before, "latin1")) }, permissions))
  }
  await store.keep(objects)
  return {
    snapshot: await revise(store, first.snapshot, { files, newFolder: (path) => layout?.folders.get(path) }),
    authors,
  }
}
