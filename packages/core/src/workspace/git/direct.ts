import * as fs from "node:fs"
import * as pooled from "node:fs/promises"
import { setImmediate } from "node:timers/promises"
import { ABSENT, hasCode, inspect } from "../../files/disk.ts"
import { type BytePath, toBytes } from "../../files/paths.ts"

type Soon<A> = A | Promise<A>

/** The calls that are made for each of thousands of files. */
export interface Disk {
  readonly isDirect: boolean
  /** As `lstat`, with nothing for a path that is absent. */
  readonly inspect: (path: BytePath) => Soon<fs.Stats | undefined>
  readonly list: (path: BytePath) => Soon<ReadonlyArray<BytePath>>
  readonly read: (path: BytePath) => Soon<Buffer>
  /** Fails if the path exists. */
  readonly create: (path: BytePath, content: Buffer, mode: number) => Soon<void>
  readonly rename: (from: BytePath, to: BytePath) => Soon<void>
  readonly unlink: (path: BytePath) => Soon<void>
  readonly chmod: (path: BytePath, mode: number) => Soon<void>
}

/** A path of plain ASCII is the same as text, which spares a buffer. */
const named = (path: BytePath): string | Buffer => (/[\x80-\xff]/.test(path) ? toBytes(path) : path)

const direct: Disk = {
  isDirect: true,
  inspect: (path) => {
    try {
      return fs.lstatSync(named(path), { throwIfNoEntry: false })
    } catch (error) {
      if (hasCode(error, ABSENT)) return undefined
      throw error
    }
  },
  list: (path) => fs.readdirSync(named(path), "latin1"),
  read: (path) => fs.readFileSync(named(path)),
  create: (path, content, mode) => fs.writeFileSync(named(path), content, { flag: "wx", mode }),
  rename: (from, to) => fs.renameSync(named(from), named(to)),
  unlink: (path) => fs.unlinkSync(named(path)),
  chmod: (path, mode) => fs.chmodSync(named(path), mode),
}

export const pooledDisk: Disk = {
  isDirect: false,
  inspect,
  list: (path) => pooled.readdir(named(path), "latin1"),
  read: (path) => pooled.readFile(named(path)),
  create: (path, content, mode) => pooled.writeFile(named(path), content, { flag: "wx", mode }),
  rename: (from, to) => pooled.rename(named(from), named(to)),
  unlink: (path) => pooled.unlink(named(path)),
  chmod: (path, mode) => pooled.chmod(named(path), mode),
}

/**
 * A call through the thread pool costs several direct ones. But a direct call blocks, so it is made only on the device
 * of Heddle's own data: if that hangs, so does the store. Any other may be a network mount.
 */
export const diskFor = (folder: { readonly dev: number } | undefined, ownDevice: number): Disk =>
  folder?.dev === ownDevice ? direct : pooledDisk

/** The way to a folder that exists, such as the shared one, for a process with this data folder. */
export const diskAt = (folder: string, data: string): Disk =>
  diskFor(
    fs.statSync(folder, { throwIfNoEntry: false }),
    fs.statSync(data, { throwIfNoEntry: false })?.dev ?? Number.NaN,
  )

const SLICE_MS = 5

/** Gives a function for a long loop of direct calls to await, which lets other work run every few milliseconds. */
export const takingTurns = (signal: AbortSignal): (() => Soon<void>) => {
  let until = performance.now() + SLICE_MS
  return () => {
    if (performance.now() < until) return undefined
    return setImmediate().then(() => {
      signal.throwIfAborted()
      until = performance.now() + SLICE_MS
    })
  }
}
