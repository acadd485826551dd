import type { FileChange } from "@heddle/contracts"
import { ancestors, type BytePath, toText } from "../../files/paths.ts"
import { SnapshotError, type Step } from "../Snapshots.ts"
import { GitFailed } from "./process.ts"
import type { Store } from "./Store.ts"
import { DETAILS, type Entry, isMark, isObjectId, LEFT_OUT_FILE, LEFT_OUT_FOLDER, same } from "./tree.ts"

const ELSEWHERE =
  " Another runner may have taken it. Give every runner the same --shared folder, and copy that runner's snapshots folder into it."

export interface Change {
  readonly path: BytePath
  readonly from: Entry | undefined
  readonly to: Entry | undefined
}

/** The files that differ, sorted by path. What either side left out is unknown there, and so is no change. */
export const diff = async (store: Store, step: Step, signal: AbortSignal): Promise<Array<Change>> =>
  withoutMarks(await diffWithMarks(store, step, signal))

export const withoutMarks = (changes: ReadonlyArray<Change>): Array<Change> => {
  if (!changes.some(({ from, to }) => isMark(from) || isMark(to)))
    return changes.filter(({ from, to }) => !same(from, to))
  const markedAs = (mark: Entry) =>
    new Set(changes.filter(({ from, to }) => same(from, mark) || same(to, mark)).map(({ path }) => path))
  const files = markedAs(LEFT_OUT_FILE)
  const folders = markedAs(LEFT_OUT_FOLDER)
  return changes
    .filter(({ path }) => !files.has(path) && !ancestors(path).some((folder) => folders.has(folder)))
    .map(({ path, from, to }) => ({ path, from: isMark(from) ? undefined : from, to: isMark(to) ? undefined : to }))
    .filter(({ from, to }) => !same(from, to))
}

export const toFileChange = ({ path, from, to }: Change): FileChange => ({
  path: toText(path),
  kind: from === undefined ? "added" : to === undefined ? "deleted" : "modified",
})

const diffWithMarks = async (store: Store, step: Step, signal: AbortSignal): Promise<Array<Change>> =>
  (await diffEachWithMarks(store, [step], signal)).flat()

/** The changes of each step, from one git process. */
export const diffEachWithMarks = async (
  store: Store,
  steps: ReadonlyArray<Step>,
  signal: AbortSignal,
): Promise<Array<Array<Change>>> => {
  const unequal = steps.filter(({ from, to }) => from !== to)
  if (unequal.length === 0) return steps.map(() => [])
  for (const id of unequal.flatMap(({ from, to }) => [from, to])) {
    if (!isObjectId(id)) throw new SnapshotError({ message: `"${id}" is not a snapshot id.` })
  }
  const lost = (which: string, cause = "") =>
    new SnapshotError({
      message: `${which} is missing or damaged in ${store.directory}, so its files cannot be restored${cause}.${store.hasPeers ? ELSEWHERE : ""}`,
    })
  const lineOf = ({ from, to }: Step) => `${from} ${to}\n`

  await store.ensure()
  const input = Buffer.from(unequal.map(lineOf).join(""))
  const output = await store
    .run(["diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none"], { input, signal })
    .catch((error: unknown) => {
      throw error instanceof GitFailed ? lost("A snapshot", ` (${error.message})`) : error
    })

  // Git repeats the line of each pair that it finds. Then come ":<mode> <mode> <id> <id> <status>\0<path>\0".
  const text = output.toString("latin1")
  let at = 0
  const takeRecord = () => {
    const start = at
    at = text.indexOf("\0", start) + 1
    return text.slice(start, at - 1)
  }
  return steps.map((step) => {
    const changes: Array<Change> = []
    if (step.from === step.to) return changes
    if (!text.startsWith(lineOf(step), at)) throw lost(`Snapshot ${step.from} or ${step.to}`)
    at += lineOf(step).length
    while (text[at] === ":") {
      const [fromMode, toMode, fromId, toId] = takeRecord().slice(1).split(" ")
      const path = takeRecord()
      if (!path.startsWith(`${DETAILS}/`))
        changes.push({ path, from: entry(fromMode, fromId), to: entry(toMode, toId) })
    }
    return changes
  })
}

const entry = (mode = "000000", id = ""): Entry | undefined =>
  mode === "000000" ? undefined : { mode: Number.parseInt(mode, 8), id }
