/** An answer can hold all of a long thread. Handled in one go, it would stop every other thread meanwhile. */
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"

const VALUES_PER_SLICE = 64
const CHARACTERS_PER_CHUNK = 256 * 1024

const giveWay = Effect.promise(() => setImmediate())

/** It looks into objects but not into lists, which is where an answer's length comes from. */
const isBulky = (value: unknown): boolean => {
  if (Array.isArray(value)) return value.length > VALUES_PER_SLICE
  if (typeof value !== "object" || !Predicate.isRecord(value)) return false
  const fields = Object.keys(value)
  return fields.length > VALUES_PER_SLICE || fields.some((field) => isBulky(value[field]))
}

function* piecesOf(value: unknown): Generator<string> {
  if (Array.isArray(value) && isBulky(value)) {
    for (let start = 0; start < value.length; start += VALUES_PER_SLICE) {
      yield start === 0 ? "[" : ","
      yield JSON.stringify(value.slice(start, start + VALUES_PER_SLICE)).slice(1, -1)
    }
    yield "]"
  } else if (Predicate.isRecord(value) && isBulky(value)) {
    let separator = ""
    yield "{"
    for (const field of Object.keys(value)) {
      if (value[field] === undefined) continue
      yield `${separator}${JSON.stringify(field)}:`
      yield* piecesOf(value[field])
      separator = ","
    }
    yield "}"
  } else yield JSON.stringify(value)
}

const inChunks = <Chunk>(value: unknown, convert: (json: string) => Chunk): Effect.Effect<ReadonlyArray<Chunk>> =>
  Effect.gen(function* () {
    const chunks: Array<Chunk> = []
    let json = ""
    for (const piece of piecesOf(value)) {
      if (json.length >= CHARACTERS_PER_CHUNK) {
        chunks.push(convert(json))
        json = ""
        yield* giveWay
      }
      json += piece
    }
    return [...chunks, convert(json)]
  })

/** What `JSON.stringify` gives for plain data. A bulky value comes in chunks, each of which is converted as it is made. */
export const jsonChunks = <Chunk>(
  value: unknown,
  convert: (json: string) => Chunk,
): Effect.Effect<ReadonlyArray<Chunk | string>> =>
  Effect.suspend(
    (): Effect.Effect<ReadonlyArray<Chunk | string>> =>
      isBulky(value) ? inChunks(value, convert) : Effect.succeed([JSON.stringify(value)]),
  )

/** What a client would get. It takes a fraction of the time of `structuredClone`. */
const throughJson = <A>(value: A): A => (value === undefined ? value : JSON.parse(JSON.stringify(value)))

/** A deep copy of plain data. */
export const copyOf = (value: unknown): Effect.Effect<unknown> =>
  Effect.gen(function* () {
    if (Array.isArray(value) && isBulky(value)) {
      const copy: Array<unknown> = []
      for (let start = 0; start < value.length; start += VALUES_PER_SLICE) {
        copy.push(...throughJson(value.slice(start, start + VALUES_PER_SLICE)))
        yield* giveWay
      }
      return copy
    }
    if (!Predicate.isRecord(value) || !isBulky(value)) return throughJson(value)
    const entries: Array<readonly [string, unknown]> = []
    for (const field of Object.keys(value)) {
      if (entries.push([field, yield* copyOf(value[field])]) % VALUES_PER_SLICE === 0) yield* giveWay
    }
    return Object.fromEntries(entries)
  })
