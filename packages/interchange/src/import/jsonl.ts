import { type FileHandle, open } from "node:fs/promises"
import { basename } from "node:path"
import { frameGauge, LIMITS, overLimit } from "@heddle/contracts"
import type { SessionPart } from "@heddle/core"
import { isRecord } from "effect/Predicate"
import { bytesOf, CannotUnpack, isPacked, openUnpacked } from "./bytes.ts"
import { isMissing } from "./errors.ts"

/** Parsing takes several times a line's size. No model accepts a request that is larger than this. */
export const MAX_LINE_BYTES = LIMITS.importLineBytes

const WINDOW_BYTES = 256 * 1024

const [QUOTE, BACKSLASH, OPEN, CLOSE] = Buffer.from('"\\{}')

/** Where a record lies, so that it can be read again and need not be kept. */
export interface Place {
  readonly path: string
  readonly line: number
  readonly start: number
  readonly length: number
}

export type Problem = Extract<SessionPart, { type: "problem" }>

export interface Found {
  readonly type: "record"
  readonly place: Place
  readonly value: Readonly<Record<string, unknown>>
  /** It shares its line with another, so the agent itself cannot read it. */
  readonly salvaged: boolean
}

export type Records = AsyncIterable<Found | Problem>

export const problem = (line: number, message: string): Problem => ({ type: "problem", line, message })

/** For a line that is not in the file that was asked for. */
export const problemIn = (path: string, { line, message }: Problem): Problem =>
  problem(line, `In ${basename(path)}: ${message}`)

/** `trim` takes a BOM and a CR too. */
const parse = (bytes: Buffer): unknown => {
  try {
    return JSON.parse(bytes.toString().trim())
  } catch {
    return undefined
  }
}

/** Where the object that ends `bytes` begins, or -1. It reads backwards, since what comes before may be torn. */
const startOfLastObject = (bytes: Buffer): number => {
  let depth = 0
  let inString = false
  for (let at = bytes.length - 1; at >= 0; at--) {
    if (bytes[at] === QUOTE) {
      let escapes = 0
      while (bytes[at - escapes - 1] === BACKSLASH) escapes++
      if (escapes % 2 === 0) inString = !inString
    } else if (!inString && bytes[at] === CLOSE) depth++
    else if (!inString && bytes[at] === OPEN && --depth <= 0) return at
  }
  return -1
}

const isBlank = (bytes: Buffer): boolean => bytes[0] !== OPEN && bytes.toString().trim() === ""

/** A crash tears a line, and the next record is then written straight after what is left of it. */
const recordsOn = (bytes: Buffer, place: Place): ReadonlyArray<Found | Problem> => {
  const limit = frameGauge()(bytes)
  if (limit !== undefined) return [problem(place.line, `The line is ${overLimit(limit)}, and was left out.`)]
  const value = parse(bytes)
  if (isRecord(value)) return [{ type: "record", place, value, salvaged: false }]
  if (value !== undefined) return [problem(place.line, "The line is JSON but not a record, and was left out.")]
  const whole: Array<Found> = []
  let rest = bytes
  while (!isBlank(rest)) {
    const at = startOfLastObject(rest)
    const last = at === -1 ? undefined : parse(rest.subarray(at))
    if (!isRecord(last))
      return [
        problem(place.line, "The line is torn or not JSON. What cannot be read was left out."),
        ...whole.reverse(),
      ]
    const within = { ...place, start: place.start + at, length: rest.length - at }
    whole.push({ type: "record", place: within, value: last, salvaged: true })
    rest = rest.subarray(0, at)
  }
  return whole.reverse()
}

/** The records of a file, split at LF alone. From a later `offset`, lines are numbered from there. */
export async function* recordsIn(path: string, offset = 0): AsyncGenerator<Found | Problem> {
  let pieces: Array<Buffer> = []
  let [line, start, length] = [1, offset, 0]
  const add = (piece: Buffer) => {
    length += piece.length
    if (length > MAX_LINE_BYTES) pieces = []
    else pieces.push(piece)
  }
  const endLine = () => {
    const found =
      length > MAX_LINE_BYTES
        ? [problem(line, `The line is longer than ${MAX_LINE_BYTES / 1024 / 1024} MB, and was left out.`)]
        : recordsOn(Buffer.concat(pieces), { path, line, start, length })
    ;[pieces, line, start, length] = [[], line + 1, start + length + 1, 0]
    return found
  }

  try {
    for await (let chunk of bytesOf(path, offset)) {
      for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n")) {
        add(chunk.subarray(0, end))
        yield* endLine()
        chunk = chunk.subarray(end + 1)
      }
      add(chunk)
    }
    yield* endLine()
  } catch (error) {
    if (!(error instanceof CannotUnpack)) throw error
    yield problem(line, `The rest of the file was left out, since ${error.message}.`)
  }
}

/** The first record of a file, or null if it has none or has gone. */
export const firstRecordIn = async (path: string): Promise<Found["value"] | null> => {
  try {
    for await (const found of recordsIn(path)) if (found.type === "record") return found.value
  } catch (error) {
    if (!isMissing(error)) throw error
  }
  return null
}

/** Reads records again by their places. It keeps one file open until `close`, and a copy of each compressed one. */
export class Rereader {
  #open: { readonly path: string; readonly file: FileHandle } | null = null
  readonly #unpacked = new Map<string, FileHandle>()
  /** Records are mostly asked for in the file's order, so one read serves many. */
  #window = { start: 0, bytes: Buffer.alloc(0) }

  async at({ path, start, length, line }: Place): Promise<unknown> {
    if (this.#open?.path !== path) {
      await this.#leave()
      if (!this.#unpacked.has(path) && (await isPacked(path))) this.#unpacked.set(path, await openUnpacked(path))
      this.#open = { path, file: this.#unpacked.get(path) ?? (await open(path, "r")) }
    }
    if (start < this.#window.start || start + length > this.#window.start + this.#window.bytes.length) {
      const buffer = Buffer.allocUnsafe(Math.max(length, WINDOW_BYTES))
      const { bytesRead } = await this.#open.file.read(buffer, 0, buffer.length, start)
      this.#window = { start, bytes: buffer.subarray(0, bytesRead) }
    }
    const offset = start - this.#window.start
    const value = parse(this.#window.bytes.subarray(offset, offset + length))
    if (value === undefined) throw new Error(`line ${line} of ${basename(path)} changed while it was being read`)
    return value
  }

  async close(): Promise<void> {
    await this.#leave()
    for (const copy of this.#unpacked.values()) await copy.close()
  }

  async #leave(): Promise<void> {
    if (this.#open !== null && !this.#unpacked.has(this.#open.path)) await this.#open.file.close()
    this.#open = null
    this.#window = { start: 0, bytes: Buffer.alloc(0) }
  }
}
