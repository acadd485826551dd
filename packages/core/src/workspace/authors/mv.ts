import { basename } from "node:path"

/** One source of an `mv` in a call's command, as it was typed. */
export interface Mv {
  readonly source: string
  readonly target: string
  /** The command had named the source before, as it does one that it has only just written. */
  readonly isFresh: boolean
  /** The call began after this. */
  readonly after: number
}

const MV = /\bmv[ \t]([^;&|\n]{1,4000})/g
const WORD = /(?:\\.|"[^"]*"|'[^']*'|\S)+/g

const textOf = (input: unknown): string =>
  typeof input === "object" && input !== null
    ? Object.values(input)
        .map(textOf)
        .join(Array.isArray(input) ? " " : "\n")
    : `${input}`

/** Reads the moves in a call's input. It is no shell, and errs towards finding one. */
export const movesIn = (input: unknown, after: number): ReadonlyArray<Mv> => {
  const text = textOf(input)
  return [...text.matchAll(MV)].flatMap(({ 1: rest = "", index }) => {
    const words = (rest.match(WORD) ?? []).map((word) => word.replace(/["'\\]/g, ""))
    const end = words.findIndex((word) => /^(?:#|\d?>)/.test(word))
    const paths = words.slice(0, end === -1 ? undefined : end).filter((word) => !word.startsWith("-"))
    const target = paths.pop() ?? ""
    return paths.map((source) => ({ source, target, isFresh: text.lastIndexOf(source, index) !== -1, after }))
  })
}

/** Whether a path as it was typed may end in the name. A variable or a glob may stand for anything. */
export const mayName = (typed: string, name: string): boolean => {
  const parts = basename(typed).split(/\$.*|[*?]+|\[.*\]|\{.*\}/)
  return parts.length === 1 ? parts[0] === name : name.startsWith(parts[0] ?? "") && name.endsWith(parts.at(-1) ?? "")
}
