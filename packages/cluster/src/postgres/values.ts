/** How values travel to PostgreSQL and back, so that they come out as they do of SQLite. */
import { type CustomTypesConfig, types } from "pg"

/** PostgreSQL's text holds no NUL and no lone surrogate. Each is stored as U+0001 and four hex digits, as U+0001 is. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const UNSTORABLE = /[\u0000\u0001\p{Cs}]/gu
// biome-ignore lint/suspicious/noControlCharactersInRegex: it is what it looks for
const ESCAPED = /\u0001([0-9a-f]{4})/g

const escapeText = (text: string): string =>
  text.replace(UNSTORABLE, (unit) => `\u0001${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)

const unescapeText = (text: string): string =>
  text.includes("\u0001") ? text.replace(ESCAPED, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))) : text

/**
 * SQL for a column of JSON text as `json`. The operators refuse a document with one of those characters anywhere in it,
 * so they are escaped in the same way. Escaped backslashes are respelled first, and then each backslash begins an escape.
 */
export const asJson = (column: string): string =>
  `regexp_replace(replace(${column}, '\\\\', '\\u005c'), '\\\\u(000[01]|d[89a-f])', '\\\\u0001\\1', 'g')::json`

export const toParameter = (value: unknown): unknown => {
  if (typeof value === "string") return escapeText(value)
  if (Array.isArray(value)) return value.map(toParameter)
  // A bound may be infinite, which bigint cannot be.
  if (typeof value === "number") return Math.max(Number.MIN_SAFE_INTEGER, Math.min(value, Number.MAX_SAFE_INTEGER))
  return value
}

const parsers = new Map<number, (text: string) => unknown>([
  [types.builtins.TEXT, unescapeText],
  [types.builtins.INT8, Number],
  [types.builtins.NUMERIC, Number],
  [types.builtins.BOOL, (text) => (text === "t" ? 1 : 0)],
])

export const resultTypes: CustomTypesConfig = {
  getTypeParser: (oid: number) => parsers.get(oid) ?? types.getTypeParser(oid),
}
