/**
 * File names are bytes and need not be UTF-8. Every path in this layer is therefore a string with one
 * character per byte, which can key a map, and is converted only for the system and for people.
 */
export type BytePath = string

export const fromText = (text: string): BytePath => Buffer.from(text).toString("latin1")

export const toBytes = (path: BytePath): Buffer => Buffer.from(path, "latin1")

/** Bytes that are not UTF-8 come out as U+FFFD. */
export const toText = (path: BytePath): string => toBytes(path).toString()

/** The folders above a relative path, outermost first: `a` and `a/b` for `a/b/c`. */
export const ancestors = (path: BytePath): Array<BytePath> => {
  const found = []
  for (let end = path.indexOf("/"); end !== -1; end = path.indexOf("/", end + 1)) found.push(path.slice(0, end))
  return found
}

/** Empty at the top. */
export const parentOf = (path: BytePath): BytePath => path.slice(0, Math.max(0, path.lastIndexOf("/")))

export const inOrder = <A>(entries: Iterable<readonly [BytePath, A]>): Array<readonly [BytePath, A]> =>
  [...entries].sort(([a], [b]) => (a < b ? -1 : 1))

export const joinRecords = (records: ReadonlyArray<string>): Buffer =>
  toBytes(records.map((record) => `${record}\0`).join(""))

export const splitRecords = (output: Buffer): Array<string> => output.toString("latin1").split("\0").slice(0, -1)
