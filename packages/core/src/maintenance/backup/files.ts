import { createHash } from "node:crypto"
import { constants, createReadStream } from "node:fs"
import { copyFile, mkdir, open, readdir, readlink, symlink, utimes } from "node:fs/promises"
import { ABSENT, inBatches, inspect, syncFolder, unless } from "../../files/disk.ts"
import { type BytePath, fromText, toBytes } from "../../files/paths.ts"

const namesIn = async (folder: BytePath): Promise<ReadonlyArray<BytePath>> =>
  (await unless(ABSENT, readdir(toBytes(folder), "latin1"))) ?? []

/** A failure that only means the original has gone meanwhile is none. */
const unlessGone = async (original: BytePath, work: Promise<unknown>): Promise<void> => {
  const done = await unless(
    ABSENT,
    work.then(() => true),
  )
  if (done === undefined && (await inspect(original)) !== undefined) await work
}

const copyEntry = async (from: BytePath, to: BytePath): Promise<ReadonlyArray<BytePath>> => {
  const stats = await inspect(from)
  const [source, target] = [toBytes(from), toBytes(to)]
  if (stats?.isDirectory()) {
    await mkdir(target, { recursive: true, mode: stats.mode | 0o700 })
    return namesIn(from)
  }
  if (stats?.isSymbolicLink()) {
    await unlessGone(
      from,
      readlink(source, "buffer").then((link) => symlink(link, target)),
    )
  } else if (stats?.isFile()) {
    await unlessGone(
      from,
      copyFile(source, target, constants.COPYFILE_FICLONE).then(() => utimes(target, stats.atime, stats.mtime)),
    )
  }
  return []
}

/** Copies the parts of `from` that exist, while others may write there. No link is followed, and sockets stay behind. */
export const copyParts = (from: string, to: string, parts: ReadonlyArray<string>, signal: AbortSignal) => {
  const paths = [...parts]
  return inBatches(paths, signal, async (path) => {
    for (const name of await copyEntry(`${fromText(from)}/${path}`, `${fromText(to)}/${path}`)) {
      paths.push(`${path}/${name}`)
    }
  })
}

const sealFile = async (file: Buffer, signal: AbortSignal): Promise<string> => {
  const hash = createHash("sha256")
  for await (const chunk of createReadStream(file, { signal })) hash.update(chunk)
  const handle = await open(file, "r")
  await handle.sync().finally(() => handle.close())
  return hash.digest("hex")
}

/** Syncs the parts to disk, and gives the digest of each file and the target of each link. */
export const seal = async (root: string, parts: ReadonlyArray<string>, signal: AbortSignal) => {
  const digests = new Map<BytePath, string>()
  const paths = [...parts]
  let bytes = 0
  await inBatches(paths, signal, async (path) => {
    const full = `${fromText(root)}/${path}`
    const stats = await inspect(full)
    if (stats?.isDirectory()) {
      for (const name of await namesIn(full)) paths.push(`${path}/${name}`)
      await syncFolder(full)
    } else if (stats?.isSymbolicLink()) {
      digests.set(path, `link:${await readlink(toBytes(full), "latin1")}`)
    } else if (stats?.isFile()) {
      digests.set(path, await sealFile(toBytes(full), signal))
      bytes += stats.size
    }
  })
  for (const folder of [`${root}/snapshots`, root]) await syncFolder(fromText(folder))
  return { digests, bytes }
}
