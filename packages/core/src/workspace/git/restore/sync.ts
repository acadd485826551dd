import { execFile } from "node:child_process"
import { constants } from "node:fs"
import { open } from "node:fs/promises"
import { promisify } from "node:util"
import { ABSENT, inBatches, inspect, UNREADABLE, unless } from "../../../files/disk.ts"
import { ancestors, type BytePath, parentOf, toBytes, toText } from "../../../files/paths.ts"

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
