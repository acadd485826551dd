import { mkdir, rmdir } from "node:fs/promises"
import { ABSENT, UNREADABLE, unless } from "../../../files/disk.ts"
import { ancestors, type BytePath, parentOf, toBytes, toText } from "../../../files/paths.ts"
import { SnapshotError } from "../../Snapshots.ts"
import type { Difference } from "../compare.ts"
import type { Disk } from "../direct.ts"
import { PERMISSION_BITS } from "../layout.ts"

const STAYS = [...ABSENT, ...UNREADABLE, "ENOTEMPTY", "EEXIST", "EBUSY"]

const OWNER_ALL = 0o700

/** The folders that a step writes in. It never goes through a link, behind which lies somebody else's file. */
export class Folders {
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
