import type { Stats } from "node:fs"
import { ancestors, type BytePath, fromText, toText } from "../../../files/paths.ts"
import { ATTACHED, isUnedited } from "../../../history/files.ts"
import { stillRunning } from "../../../process/leftRunning.ts"
import { slackOf } from "../../authors/evidence.ts"
import type { RunStep } from "../../Snapshots.ts"
import { changesInIgnored } from "../authors/ignored.ts"
import { compare, filesIn } from "../compare.ts"
import { diskFor } from "../direct.ts"
import { atMost, type Left } from "../repository/leftAlone.ts"
import type { Store } from "../Store.ts"
import type { ComparedStep, FilePlan } from "./plan.ts"

export type Passed = ComparedStep & { readonly run: RunStep }

/** What the undone runs did that no snapshot holds: to other repositories, to left-out files, and by commands that outlived them. */
export const leftOutside = async (
  store: Store,
  { plan, captured }: FilePlan,
  passed: ReadonlyArray<Passed>,
  signal: AbortSignal,
): Promise<ReadonlyArray<Left>> => {
  const written = new Set(plan.files.map(({ path }) => path))
  const left = new Map<string, Left>()
  const add = (kind: Left["kind"], path: BytePath, { runId }: RunStep): void => {
    if (!written.has(toText(path))) left.set(`${kind} ${path}`, { kind, detail: toText(path), runId })
  }
  // A copy has none of what its source's runs did there.
  const undone = passed.filter(({ run }) => !run.redo && !run.copied)
  for (const { run, from, to } of undone) {
    if (from.layout && to.layout && (from.git === undefined) !== (to.git === undefined)) add("repository", ".git", run)
    const [after, before] = [new Map(from.nested), new Map(to.nested)]
    for (const path of new Set([...after.keys(), ...before.keys()])) {
      if (after.get(path) !== before.get(path)) add("repository", path, run)
    }
    for (const path of to.notes?.ignored ?? []) add("ignored", path, run)
    for (const path of to.notes?.tooLarge ?? []) add("too_large", path, run)
    for (const path of to.notes?.unreadable ?? []) add("unreadable", path, run)
  }

  const disk = diskFor(captured.survey.folders.get(""), store.device)
  const unread = undone.flatMap(({ run, to }) => (to.notes?.unread ? { run, ...to.notes.unread } : []))
  const runAt = (stats: Stats) =>
    unread.find(({ from, to }) => from - slackOf(stats) <= stats.ctimeMs && stats.ctimeMs <= to)
  const [oldest] = unread.slice(-1)
  if (oldest !== undefined) {
    const folders = [...new Set(unread.flatMap((notes) => notes.folders))].filter(
      (path) => !left.has(`ignored ${path}/`),
    )
    const search = { disk, budget: Number.POSITIVE_INFINITY, signal }
    const { changed } = await changesInIgnored(captured.root, folders, (stats) => runAt(stats) !== undefined, search)
    for (const path of changed) add("ignored", path, oldest.run)
  }
  // Heddle keeps the attachments' folder itself, also during a run. Only an edit of a copy is the run's doing.
  for (const [key, { detail }] of left) {
    const [top, , name] = detail.split("/")
    if (top !== ATTACHED) continue
    if (!name || isUnedited(await disk.inspect(`${captured.root}/${fromText(detail)}`))) left.delete(key)
  }
  const isInNamedFolder = ({ kind, detail }: Left): boolean =>
    ancestors(fromText(detail).replace(/\/$/, "")).some((folder) => left.has(`${kind} ${folder}/`))
  const named = [...left.values()].filter((entry) => !isInNamedFolder(entry))
  return [...named, ...(await leftByCommands(store, plan.saved, passed, signal))]
}

/** Between turns, what a command writes cannot be told from what a person does. So it stays, and is named. */
const leftByCommands = async (
  store: Store,
  present: string,
  passed: ReadonlyArray<Passed>,
  signal: AbortSignal,
): Promise<ReadonlyArray<Left>> => {
  const left: Array<Left> = []
  for (const [at, { run, to }] of passed.entries()) {
    const commands = run.redo || run.copied ? [] : (to.notes?.leftRunning ?? [])
    if (commands.length === 0) continue
    const entry = (detail: string): Left => ({ kind: "process", detail, runId: run.runId })
    const names = [...new Set(commands.map(({ name }) => name))].join(" or ")
    const since = await compare(store, { from: run.from, to: passed[at - 1]?.run.to ?? present }, signal)
    left.push(
      ...stillRunning(commands).map(({ name, pid }) => entry(`${name} is still running, as process ${pid}`)),
      ...filesIn(since).map(({ path }) => entry(`${names} outlived its turn, and may have changed ${toText(path)}`)),
    )
  }
  return atMost(left)
}
