import { createHash } from "node:crypto"
import { type BytePath, joinRecords } from "../../files/paths.ts"
import type { Edits, Entry } from "./tree.ts"

export interface IndexEntry extends Entry {
  readonly size: number
}

export interface IndexFile {
  readonly entries: Map<BytePath, IndexEntry>
  /** In a split index, the id of the file that holds the other entries. */
  readonly sharedIndex: string | undefined
}

export const HEADER_BYTES = 12
const STAT_BYTES = 40
const EXTENDED_FLAG = 0x4000

export const entryCount = (header: Buffer): number => header.readUInt32BE(8)

/** Git itself does not check this when it reads an index. */
export const hasValidChecksum = (file: Buffer): boolean =>
  createHash("sha1").update(file.subarray(0, -20)).digest().equals(file.subarray(-20))

/**
 * Reads versions 2 to 4 of gitformat-index(5), or gives `undefined` for anything else. `git ls-files` is no
 * way to read the user's index: it runs their fsmonitor, and can write and fetch objects for a sparse index.
 */
export const parseIndex = (file: Buffer, idBytes: number): IndexFile | undefined => {
  if (file.length < HEADER_BYTES || file.toString("latin1", 0, 4) !== "DIRC") return undefined
  const version = file.readUInt32BE(4)
  if (version < 2 || version > 4) return undefined

  const entries = new Map<BytePath, IndexEntry>()
  let at = HEADER_BYTES
  let path = ""
  for (let left = entryCount(file); left > 0; left--) {
    const start = at
    const flagsAt = start + STAT_BYTES + idBytes
    if (flagsAt + 4 > file.length) return undefined
    at = flagsAt + (file.readUInt16BE(flagsAt) & EXTENDED_FLAG ? 4 : 2)

    // Version 4 gives a path as the number of bytes to drop from the one before, and what to add.
    let dropped = path.length
    if (version === 4) [dropped, at] = readVarint(file, at)
    const end = file.indexOf(0, at)
    if (end === -1) return undefined
    path = path.slice(0, path.length - dropped) + file.toString("latin1", at, end)
    at = version === 4 ? end + 1 : start + ((end - start + 8) & ~7)

    const id = file.toString("hex", start + STAT_BYTES, flagsAt)
    entries.set(path, { mode: file.readUInt32BE(start + 24), size: file.readUInt32BE(start + 36), id })
  }

  for (; at + 8 + idBytes <= file.length; at += 8 + file.readUInt32BE(at + 4)) {
    if (file.toString("latin1", at, at + 4) !== "link") continue
    return { entries, sharedIndex: file.toString("hex", at + 8, at + 8 + idBytes) }
  }
  return { entries, sharedIndex: undefined }
}

const readVarint = (file: Buffer, start: number): [value: number, next: number] => {
  let value = -1
  for (let at = start; ; at++) {
    const byte = file[at] ?? 0
    value = (value + 1) * 128 + (byte & 127)
    if (byte < 128) return [value, at + 1]
  }
}

/** The input of `git update-index -z --index-info`. Removals go first, to make room. */
export const indexInfo = (edits: Edits): Buffer =>
  joinRecords([
    ...[...edits].flatMap(([path, entry]) => (entry ? [] : `0 ${"0".repeat(40)}\t${path}`)),
    ...[...edits].flatMap(([path, entry]) => (entry ? `${entry.mode.toString(8)} ${entry.id}\t${path}` : [])),
  ])
