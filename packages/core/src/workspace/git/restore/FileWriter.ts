import type { Stats } from "node:fs"
import { lchown, link, readdir, readlink, rename, rmdir, symlink, unlink } from "node:fs/promises"
import { ABSENT, besideOf, hasCode, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, toBytes } from "../../../files/paths.ts"
import type { Change } from "../diff.ts"
import { type Disk, pooledDisk } from "../direct.ts"
import { objectId } from "../objects.ts"
import { stampOf } from "../stamp.ts"
import { type Entry, EXECUTABLE, PERMISSION_BITS, REGULAR, SYMLINK, same, withPermissions } from "../tree.ts"

/** Up to this, a file is made by one write. A larger one is drafted beside its place, so that no reader sees half. */
const SMALL_BYTES = 64 * 1024

const LEFTOVER = /^\.heddle-[0-9a-f]{16}\.(old|tmp)$/

/** A file that has given way, until it is sure that nobody was writing to it. */
interface SetAside {
  readonly change: Change
  readonly aside: BytePath
  /** As it was found, or nothing if its times were too fresh to show another write. */
  readonly found: Stats | undefined
}

/**
 * Changes files that a person may be saving at the same moment, and overwrites none of their bytes:
 *
 * 1. A file that is not as the change expects is left as it is.
 * 2. The old file is renamed, never unlinked or truncated, and the new one is made only where there is none.
 * 3. The old file is removed once it is seen to be unchanged. Otherwise it goes back.
 */
export class FileWriter {
  /** The paths at which somebody's own version was kept. */
  readonly kept: Array<BytePath> = []
  readonly #root: BytePath
  readonly #disk: Disk
  readonly #isAsCaptured: (path: BytePath, stats: Stats) => boolean
  readonly #umask = process.umask()
  readonly #owner = { uid: process.getuid?.(), gid: process.getgid?.() }
  readonly #setAside: Array<SetAside> = []

  /** `isAsCaptured` spares reading a file whose facts show it to be what the changes start from. */
  constructor(root: BytePath, disk: Disk, isAsCaptured: (path: BytePath, stats: Stats) => boolean) {
    this.#root = root
    this.#disk = disk
    this.#isAsCaptured = isAsCaptured
  }

  /** Clears away what a crash left of these changes, which all lie in the folder. */
  async tidy(folder: BytePath, changes: ReadonlyArray<Change>): Promise<void> {
    const names = await this.#disk.list(folder)
    const leftovers = new Set(names.flatMap((name) => (LEFTOVER.test(name) ? `${folder}/${name}` : [])))
    for (const change of leftovers.size === 0 ? [] : changes) {
      const path = this.#absolute(change)
      const [draft, aside] = [besideOf(path, "tmp"), besideOf(path, "old")]
      if (leftovers.has(draft)) await this.#disk.unlink(draft)
      if (!leftovers.has(aside)) continue
      const held = await this.#entryAt(aside)
      if (same(held, change.from) || same(held, change.to)) await this.#disk.unlink(aside)
      else await this.#keepBeside(change, aside)
    }
  }

  /** The path's folder exists. `content` is that of `change.to`. Nothing is synced. */
  async write(change: Change, content: Buffer | undefined): Promise<void> {
    const { from, to } = change
    const path = this.#absolute(change)
    const askedAt = Date.now()
    let found = await this.#disk.inspect(path)
    if (found?.isDirectory()) {
      if (to === undefined) return
      await removeEmptyFolders(path)
      found = undefined
    }
    if (found !== undefined) {
      const held = this.#isAsCaptured(change.path, found) ? from : await this.#entryAt(path, found)
      // So that reversing a restore that hit a full disk needs no room for the files that it never reached.
      if (to !== undefined && same(held, to)) return this.#setPermissions(path, found, change)
      if (from === undefined || !same(held, from)) return void this.kept.push(change.path)
    }
    if (to === undefined || content === undefined) return this.#setFileAside(change, found, askedAt)

    const { permissions = 0o666 } = withPermissions(
      to,
      to.permissions ?? (found?.isFile() ? found.mode & PERMISSION_BITS : undefined),
    )
    const draft = content.length > SMALL_BYTES ? besideOf(path, "tmp") : undefined
    try {
      if (draft !== undefined) await this.#create(pooledDisk, draft, content, permissions, found)
      await this.#setFileAside(change, found, askedAt)
      if (draft !== undefined) await moveIntoPlace(draft, path)
      else if (to.mode === SYMLINK) await symlink(content, toBytes(path))
      else await this.#create(this.#disk, path, content, permissions, found)
    } catch (error) {
      if (draft !== undefined) await unless(ABSENT, unlink(toBytes(draft)))
      if (hasCode(error, ["EEXIST"])) return void this.kept.push(change.path)
      const last = this.#setAside.at(-1)
      if (last?.change === change) await moveIntoPlace(last.aside, path)
      throw error
    }
  }

  /** Removes the files that were set aside, or puts back those that were written to after all. */
  async settle(pause: () => unknown = () => {}): Promise<void> {
    while (this.#setAside.length > 0) {
      await pause()
      const setAside = this.#setAside.pop()
      if (setAside === undefined) return
      const { change, aside, found } = setAside
      const now = await this.#disk.inspect(aside)
      if (now === undefined) continue
      const untouched = now.ino === found?.ino && now.size === found.size && now.mtimeMs === found.mtimeMs
      if (untouched || same(await this.#entryAt(aside, now), change.from)) await this.#disk.unlink(aside)
      else await this.#putBack(setAside)
    }
  }

  #absolute({ path }: Change): BytePath {
    return `${this.#root}/${path}`
  }

  /** Something that cannot be read, or is no file or link, equals no entry. */
  async #entryAt(path: BytePath, known?: Stats): Promise<Entry> {
    const stats = known ?? (await this.#disk.inspect(path))
    const read = async (): Promise<Entry | undefined> => {
      if (stats?.isSymbolicLink())
        return { mode: SYMLINK, id: objectId("blob", await readlink(toBytes(path), "buffer")) }
      if (!stats?.isFile()) return undefined
      const disk = stats.size > SMALL_BYTES ? pooledDisk : this.#disk
      return { mode: stats.mode & 0o100 ? EXECUTABLE : REGULAR, id: objectId("blob", await disk.read(path)) }
    }
    return (await unless([...ABSENT, ...UNREADABLE, "ERR_FS_FILE_TOO_LARGE"], read())) ?? { mode: 0, id: "" }
  }

  async #setPermissions(path: BytePath, found: Stats, { from, to }: Change): Promise<void> {
    if (to?.permissions === undefined || to.permissions === from?.permissions || !found.isFile()) return
    if ((found.mode & PERMISSION_BITS) !== to.permissions) await this.#disk.chmod(path, to.permissions)
  }

  async #setFileAside(change: Change, found: Stats | undefined, askedAt: number): Promise<void> {
    if (found === undefined) return
    const aside = besideOf(this.#absolute(change), "old")
    const settled = stampOf(found, askedAt) !== undefined
    try {
      await this.#disk.rename(this.#absolute(change), aside)
      this.#setAside.push({ change, aside, found: settled ? found : undefined })
    } catch (error) {
      if (!hasCode(error, ABSENT)) throw error
    }
  }

  async #create(disk: Disk, path: BytePath, content: Buffer, mode: number, replaced: Stats | undefined): Promise<void> {
    try {
      await disk.create(path, content, mode)
    } catch (error) {
      // A full disk leaves the start of the file.
      if (!hasCode(error, ["EEXIST"]) && (await disk.inspect(path))) await disk.unlink(path)
      throw error
    }
    const isAnothers = replaced !== undefined && (replaced.uid !== this.#owner.uid || replaced.gid !== this.#owner.gid)
    // Only root may give a file away.
    if (isAnothers) await unless(["EPERM", "EINVAL", "ENOTSUP"], lchown(toBytes(path), replaced.uid, replaced.gid))
    if ((mode & (this.#umask | 0o7000)) !== 0) await disk.chmod(path, mode)
  }

  /** The new file goes, unless somebody has written that as well. */
  async #putBack({ change, aside }: SetAside): Promise<void> {
    const path = this.#absolute(change)
    const newer = besideOf(path, "tmp")
    await unless(ABSENT, rename(toBytes(path), toBytes(newer)))
    try {
      await moveIntoPlace(aside, path)
      this.kept.push(change.path)
    } catch (error) {
      if (!hasCode(error, ["EEXIST"])) throw error
      await this.#keepBeside(change, aside)
    }
    if ((await this.#disk.inspect(newer)) === undefined) return
    if (same(await this.#entryAt(newer), change.to)) await this.#disk.unlink(newer)
    else await this.#keepBeside(change, newer)
  }

  /** For a second version of one path: it gets a name that its owner will see. */
  async #keepBeside(change: Change, file: BytePath): Promise<void> {
    let number = 1
    while (await this.#disk.inspect(`${this.#absolute(change)}.kept-${number}`)) number++
    await this.#disk.rename(file, `${this.#absolute(change)}.kept-${number}`)
    this.kept.push(`${change.path}.kept-${number}`)
  }
}

/** A rename that fails if the place is taken. Where the file system has no hard links, it cannot. */
const moveIntoPlace = async (from: BytePath, to: BytePath): Promise<void> => {
  try {
    await link(toBytes(from), toBytes(to))
  } catch (error) {
    if (!hasCode(error, ["EPERM", "ENOTSUP", "ENOSYS", "ENOSPC"])) throw error
    return rename(toBytes(from), toBytes(to))
  }
  await unlink(toBytes(from))
}

/** Fails on a folder that still holds a file, since that file is not the step's to remove. */
const removeEmptyFolders = async (path: BytePath): Promise<void> => {
  for (const entry of await readdir(toBytes(path), { encoding: "buffer", withFileTypes: true })) {
    if (entry.isDirectory()) await removeEmptyFolders(`${path}/${entry.name.toString("latin1")}`)
  }
  await rmdir(toBytes(path))
}
