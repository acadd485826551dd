import type { Stats } from "node:fs"
import { inspect } from "../../../files/disk.ts"
import { type BytePath, fromText, parentOf } from "../../../files/paths.ts"
import type { Step } from "../../Snapshots.ts"
import type { Captured } from "../capture/Capturer.ts"
import { compare, type Difference, filesIn } from "../compare.ts"
import type { Change } from "../diff.ts"
import { diskFor, takingTurns } from "../direct.ts"
import type { Job } from "../job.ts"
import { LooseObjects } from "../objects.ts"
import { carryOutReset, revertReset } from "../repository/reset.ts"
import type { Store } from "../Store.ts"
import { identity, stampOf } from "../stamp.ts"
import { FileWriter } from "./FileWriter.ts"
import { Folders } from "./Folders.ts"
import { syncWritten } from "./sync.ts"

/** Old files stay beside the new ones for a moment. This bounds the room that they take. */
const SETTLE_AFTER = { files: 256, bytes: 8 * 2 ** 20 }

/**
 * Takes a folder over a step. Each action looks at what is on disk, so it can start wherever an earlier attempt
 * stopped, in either direction. It gives the paths at which it kept what somebody wrote meanwhile.
 * `captured` is the folder's newest capture.
 */
export const apply = async (
  store: Store,
  folder: string,
  step: Step,
  captured: Captured | undefined,
  job: Job,
): Promise<ReadonlyArray<BytePath>> => {
  if (step.from === step.to) return []
  const difference = await compare(store, step, job.signal)
  const root = fromText(folder)
  const disk = diskFor(await inspect(root), store.device)
  const isAsCaptured = (path: BytePath, stats: Stats): boolean =>
    captured?.snapshot === step.from && stampOf(stats, captured.at) === identity(captured.files.get(path))
  const writer = new FileWriter(root, disk, isAsCaptured)
  await writeFiles(store, new Folders(root, disk, difference), writer, difference, job).finally(() => writer.settle())

  const { from, to } = difference
  if (to.reset !== undefined) await carryOutReset(store, to.reset, folder, job.signal)
  else if (from.reset !== undefined) await revertReset(store, from.reset, folder, job.signal)
  return writer.kept
}

const writeFiles = async (store: Store, folders: Folders, writer: FileWriter, difference: Difference, job: Job) => {
  const { signal, extend } = job
  const changes = filesIn(difference)
  const pause = takingTurns(signal)
  let unsettled = { files: 0, bytes: 0 }
  const settle = async (): Promise<void> => {
    await writer.settle(pause)
    unsettled = { files: 0, bytes: 0 }
    extend()
  }
  const write = async (change: Change, content?: Buffer): Promise<void> => {
    await pause()
    await writer.write(change, content)
    unsettled = { files: unsettled.files + 1, bytes: unsettled.bytes + (content?.length ?? 0) }
    if (unsettled.files >= SETTLE_AFTER.files || unsettled.bytes >= SETTLE_AFTER.bytes) await settle()
  }

  await folders.unlock()
  const byFolder = new Map<BytePath, Array<Change>>()
  for (const change of changes) {
    const siblings = byFolder.get(parentOf(change.path))
    if (siblings === undefined) byFolder.set(parentOf(change.path), [change])
    else siblings.push(change)
  }
  for (const [parent, siblings] of byFolder) {
    if (!(await folders.exists(parent))) continue
    await writer.tidy(folders.absolute(parent), siblings)
    for (const change of siblings) if (change.to === undefined) await write(change)
  }
  await settle()

  const objects = new LooseObjects(store.directory)
  for (const change of changes) {
    if (change.to === undefined) continue
    await folders.makeWayTo(change.path)
    await write(change, await objects.read(change.to.id))
  }
  await settle()
  await folders.finish()
  await syncWritten(folders.absolute(""), changes, difference.folders, signal)
}
