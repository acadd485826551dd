import { dirname } from "node:path"
import { Script } from "node:vm"

// An import would evaluate all that these modules export, and so load what they otherwise load on first use.
const { accessSync, constants, readFileSync, renameSync, rmSync, writeFileSync } = process.getBuiltinModule("node:fs")
const { cachedDataVersionTag } = process.getBuiltinModule("node:v8")
const { crc32 } = process.getBuiltinModule("node:zlib")

export interface Compiled {
  readonly script: Script
  /** Whether it came from the cache. */
  readonly cached: boolean
  /** Saves all that V8 has compiled so far, if the cache does not have it. */
  readonly keep: () => void
}

const readIfPresent = (file: string): Buffer | undefined => {
  try {
    return readFileSync(file)
  } catch {
    return undefined
  }
}

const SEAL_BYTES = 4

/** V8 checks only the length of the source, and crashes on code that is damaged. So a cache ends with a sum of both. */
const sealOf = (sourceSum: number, code: Buffer): Buffer => {
  const seal = Buffer.alloc(SEAL_BYTES)
  seal.writeUInt32LE(crc32(code, sourceSum))
  return seal
}

const codeIn = (cache: Buffer | undefined, sourceSum: number): Buffer | undefined => {
  if (cache === undefined) return undefined
  const code = cache.subarray(0, -SEAL_BYTES)
  return sealOf(sourceSum, code).equals(cache.subarray(-SEAL_BYTES)) ? code : undefined
}

/** The cache only saves time, so a folder that is read-only or full goes without. */
const writeIfPossible = (file: string, contents: () => Buffer): void => {
  const draft = `${file}.${process.pid}.tmp`
  try {
    accessSync(dirname(file), constants.W_OK)
    try {
      writeFileSync(draft, contents(), { mode: 0o644 })
      renameSync(draft, file)
    } finally {
      rmSync(draft, { force: true })
    }
  } catch {}
}

/**
 * Compiles a file whose name changes with its content, with V8's code from an earlier run for the same purpose.
 * That lies beside the file, where only those who could change the program can change it.
 */
export const compile = (file: string, purpose: string): Compiled => {
  const tag = cachedDataVersionTag()
  const cache = `${file}.${purpose}-${tag}.cache`
  const source = readFileSync(file)
  const sourceSum = crc32(source)
  const cachedData = codeIn(readIfPresent(cache), sourceSum)
  const script = new Script(source.toString(), { filename: file, ...(cachedData && { cachedData }) })
  const cached = cachedData !== undefined && script.cachedDataRejected !== true
  let kept = cached

  const keep = (): void => {
    // Once a flag of V8 has changed, the code would not suit the next start.
    if (kept || cachedDataVersionTag() !== tag) return
    kept = true
    writeIfPossible(cache, () => {
      const code = script.createCachedData()
      return Buffer.concat([code, sealOf(sourceSum, code)])
    })
  }
  return { script, cached, keep }
}
