import { createHash } from "node:crypto"
import type { BytePath } from "../paths.ts"
import type { Pattern } from "./pattern.ts"

export interface IgnoreFile {
  readonly patterns: ReadonlyArray<Pattern>
  /** Equal for files that ignore the same. */
  readonly digest: string
}

/** The ignore files in force in a folder, strongest first. */
export interface Rules {
  readonly files: ReadonlyArray<{ readonly base: BytePath; readonly patterns: ReadonlyArray<Pattern> }>
  /** Equal for rules that ignore the same. */
  readonly digest: string
}

export const noRules: Rules = { files: [], digest: "" }

export const digestOf = (...parts: ReadonlyArray<string>): string =>
  createHash("sha1").update(parts.join("\0")).digest("base64")

/** Adds a file that outranks the others, and whose patterns start at the folder `base`. */
export const withFile = (rules: Rules, base: BytePath, file: IgnoreFile | undefined): Rules =>
  file === undefined
    ? rules
    : { files: [{ base, patterns: file.patterns }, ...rules.files], digest: digestOf(rules.digest, base, file.digest) }

/** Judges the entry alone: the caller knows whether a folder above it is ignored. */
export const ignores = (rules: Rules, path: BytePath, isFolder: boolean): boolean => {
  for (const { base, patterns } of rules.files) {
    const names = path.slice(base === "/" ? 1 : base.length + 1).split("/")
    const decisive = patterns.findLast((pattern) => (isFolder || !pattern.foldersOnly) && pattern.matches(names))
    if (decisive !== undefined) return !decisive.negated
  }
  return false
}
