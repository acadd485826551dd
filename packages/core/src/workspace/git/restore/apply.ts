/** Writes a planned step into a folder, or a whole snapshot into a new one, and syncs it to disk. */
import { execFile } from "node:child_process"
import { constants, type Stats } from "node:fs"
import { mkdir, open, rm, rmdir } from "node:fs/promises"
import { promisify } from "node:util"
import { ABSENT, inBatches, inspect, UNREADABLE, unless } from "../../../files/disk.ts"
import { ancestors, type BytePath, fromText, parentOf, toBytes, toText } from "../../../files/paths.ts"
import { SnapshotError, type Step } from "../../Snapshots.ts"
import type { Captured } from "../capture/Capturer.ts"
import { compare, type Difference, filesIn } from "../compare.ts"
import { withDetails } from "../details.ts"
import type { Change } from "../diff.ts"
import { type Disk, diskFor, takingTurns } from "../direct.ts"
import { editTree } from "../editTree.ts"
import { repositoryAt } from "../ignore/repository.ts"
import type { Job } from "../job.ts"
import { LooseObjects } from "../objects.ts"
import { carryOutReset, revertReset } from "../repository/reset.ts"
import type { Store } from "../Store.ts"
import { identity, stampOf } from "../stamp.ts"
import { EMPTY_TREE, EXECUTABLE, isMark, PERMISSION_BITS } from "../tree.ts"
import { FileWriter } from "./FileWriter.ts"

/** From here on, one flush of the file system beats one for each file. */
const MANY = 32

/** Linux can flush a whole file system, which Node cannot ask for. False if there is no such program. */
const flushFileSystems = async (folders: ReadonlyArray<BytePath>, signal: AbortSignal): Promise<boolean> => {
  const byDevice = new Map<number, string>()
  await inBatches(folders, signal, async (folder) => {
    const stats = await inspect(folder)
    if (stats?.isDirectory() && !byDevice.has(stats.dev)) byDevice.set(stats.dev, toText(folder))
  })
  const options = { env: { PATH: process.env.PATH }, signal }
  return promisify(execFile)("sync", ["-f", ...byDevice.values()], options).then(
    () => true,
    () => false,
  )
}

/** Makes what was written or removed at these paths survive a power cut: the files' contents, and the folders' names. */
export const syncWritten = async (
  root: BytePath,
  changedFiles: ReadonlyArray<{ readonly path: BytePath }>,
  changedFolders: ReadonlyArray<{ readonly path: BytePath }>,
  signal: AbortSignal,
): Promise<void> => {
  const parents = new Set([
    ...changedFiles.map(({ path }) => parentOf(path)),
    ...changedFolders.map(({ path }) => path),
  ])
  const above = new Set([...parents].flatMap((parent) => ancestors(`${parent}/`)))
  const folders = [root, ...Array.from(above, (path) => `${root}/${path}`)]
  const isMany = changedFiles.length + folders.length > MANY
  if (isMany && process.platform === "linux" && (await flushFileSystems(folders, signal))) return
  await inBatches([...changedFiles.map(({ path }) => `${root}/${path}`), ...folders], signal, async (path) => {
    const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK
    const file = await unless([...ABSENT, ...UNREADABLE], open(toBytes(path), flags))
    if (file !== undefined) await unless(["EINVAL", "ENOTSUP"], file.sync()).finally(() => file.close())
  })
}

const STAYS = [...ABSENT, ...UNREADABLE, "ENOTEMPTY", "EEXIST", "EBUSY"]

const OWNER_ALL = 0o700

/** The folders that a step writes in. It never goes through a link, behind which lies somebody else's file. */
class Folders {
  readonly #root: BytePath
  readonly #disk: Disk
  readonly #difference: Difference
  readonly #real = new Set<BytePath>([""])

  constructor(root: BytePath, disk: Disk, difference: Difference) {
    this.#root = root
    this.#disk = disk
    this.#difference = difference
  }

  absolute(path: BytePath): BytePath {
    return path === "" ? this.#root : `${this.#root}/${path}`
  }

  /** Whether only real folders lead there. */
  async exists(path: BytePath): Promise<boolean> {
    if (this.#real.has(path)) return true
    if (!(await this.exists(parentOf(path))) || !(await this.#disk.inspect(this.absolute(path)))?.isDirectory())
      return false
    this.#real.add(path)
    return true
  }

  /** A folder that a run made read-only is opened for as long as it is written in. */
  async unlock(): Promise<void> {
    for (const { path, from = OWNER_ALL } of this.#difference.folders) {
      if ((from & OWNER_ALL) !== OWNER_ALL && (await this.exists(path)))
        await this.#disk.chmod(this.absolute(path), from | OWNER_ALL)
    }
  }

  async makeWayTo(file: BytePath): Promise<void> {
    const blocked = this.#real.has(parentOf(file)) ? undefined : await this.#make(parentOf(file))
    if (blocked === undefined) return
    throw new SnapshotError({
      message: `Could not restore ${toText(file)}: ${toText(blocked)} is no longer a folder. Move it away and try again.`,
    })
  }

  /** Comes last, so that a folder whose files were all replaced stays the same folder. Innermost first. */
  async finish(): Promise<void> {
    // A file may have taken the place of one by now.
    this.#real.clear()
    this.#real.add("")
    for (const { path, from, to } of this.#difference.folders.toSorted((a, b) => (a.path < b.path ? 1 : -1))) {
      const absolute = this.absolute(path)
      if (from === undefined) await this.#make(path)
      if (!(await this.exists(path))) continue
      if (to === undefined) await unless(STAYS, rmdir(toBytes(absolute)))
      const stats = await this.#disk.inspect(absolute)
      const wasUnlocked = from !== undefined && (from & OWNER_ALL) !== OWNER_ALL
      const mode = to ?? (wasUnlocked ? from : undefined)
      if (stats && mode !== undefined && (stats.mode & PERMISSION_BITS) !== mode) await this.#disk.chmod(absolute, mode)
    }
  }

  /** Gives the path of whatever else is in the way. */
  async #make(path: BytePath): Promise<BytePath | undefined> {
    for (const folder of ancestors(`${path}/`)) {
      if (await this.exists(folder)) continue
      if (await this.#disk.inspect(this.absolute(folder))) return folder
      // With its own permissions from the start, so that the files of a private folder are never open to others.
      const mode = (this.#difference.to.layout?.folders.get(folder) ?? 0o777) | OWNER_ALL
      await mkdir(toBytes(this.absolute(folder)), { mode })
      this.#real.add(folder)
    }
    return undefined
  }
}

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

/**
 * Gives a new folder the files of a snapshot, and tells which paths the snapshot left out. Nobody else knows of the
 * folder yet, so git can write them all in one go. That also fills `index`, which spares its first capture reading them.
 */
export const fill = async (
  store: Store,
  folder: string,
  index: string,
  snapshot: string,
  signal: AbortSignal,
): Promise<ReadonlyArray<BytePath>> => {
  if (snapshot === EMPTY_TREE) return []
  const difference = await compare(store, { from: EMPTY_TREE, to: snapshot }, signal)
  const leftOut = difference.changes.flatMap(({ path, to }) => (isMark(to) ? path : []))
  const objects = new LooseObjects(store.directory)
  const unmarked = await editTree(objects, snapshot, new Map(leftOut.map((path) => [path, undefined])))
  const tree = await withDetails(objects, unmarked, {})
  await store.keep(objects)

  // A worktree's repository has most of the files too, and in packs, which are read far faster than loose objects.
  const root = fromText(folder)
  const repository = difference.to.git?.commit?.length === EMPTY_TREE.length ? await repositoryAt(root) : undefined
  const alternate = repository && toText(`${repository.commonDir}/objects`)
  // A folder by this name may have been here before.
  await rm(index, { force: true })
  await store.run(["read-tree", "--reset", "-u", tree], { index, workTree: folder, alternate, signal })

  const disk = diskFor(await inspect(root), store.device)
  const folders = new Folders(root, disk, difference)
  const files = filesIn(difference)
  const pause = takingTurns(signal)
  const umask = process.umask()
  for (const { path, to } of files) {
    const written = (to?.mode === EXECUTABLE ? 0o777 : 0o666) & ~umask
    if (to?.permissions === undefined || to.permissions === written) continue
    await pause()
    await disk.chmod(folders.absolute(path), to.permissions)
  }
  await folders.finish()
  await syncWritten(root, files, difference.folders, signal)
  return leftOut
}
