import { createHash } from "node:crypto"
import ignore, { type Ignore } from "ignore"
import type { BytePath } from "../../../files/paths.ts"

export interface IgnoreFile {
  readonly patterns: Ignore
  /** Equal for files that ignore the same. */
  readonly digest: string
}

/** The ignore files in force in a folder, strongest first. */
export interface Rules {
  readonly files: ReadonlyArray<{ readonly base: BytePath; readonly patterns: Ignore }>
  /** Equal for rules that ignore the same. */
  readonly digest: string
}

export const noRules: Rules = { files: [], digest: "" }

export const digestOf = (...parts: ReadonlyArray<string>): string =>
  createHash("sha1").update(parts.join("\0")).digest("base64")

const noPatterns = (ignoreCase = false): Ignore => ignore({ ignoreCase, allowRelativePaths: true })

/** `content` has one character per byte, as paths do. */
export const parsePatterns = (content: string, ignoreCase: boolean): Ignore =>
  noPatterns(ignoreCase).add(content.replace(/^\xef\xbb\xbf/, ""))

/** Adds a file that outranks the others, and whose patterns start at the folder `base`. */
export const withFile = (rules: Rules, base: BytePath, file: IgnoreFile | undefined): Rules =>
  file === undefined
    ? rules
    : { files: [{ base, patterns: file.patterns }, ...rules.files], digest: digestOf(rules.digest, base, file.digest) }

const keptFolders: Array<Ignore> = []

/** Patterns that keep every folder down to a depth, since a stronger file may have kept one that this file ignores. */
const keepingFolders = (depth: number): Ignore => {
  keptFolders[depth] ??= noPatterns().add(Array.from({ length: depth }, (_, n) => `!/${"*/".repeat(n + 1)}`))
  return keptFolders[depth]
}

/**
 * Whether one file's patterns ignore an entry, or undefined if none matches. The path starts at that file's folder.
 * It judges the entry alone: the caller knows whether a folder above it is ignored.
 */
export const verdictOf = (patterns: Ignore, path: string, isFolder: boolean): boolean | undefined => {
  // A matcher remembers every path that it has seen, so each question goes to a new one with the same patterns.
  const { ignored, unignored } = noPatterns()
    .add([patterns, keepingFolders(path.split("/").length - 1)])
    .test(isFolder ? `${path}/` : path)
  return ignored || unignored ? ignored : undefined
}

/** The strongest file with a pattern for the entry decides. */
export const ignores = (rules: Rules, path: BytePath, isFolder: boolean): boolean => {
  for (const { base, patterns } of rules.files) {
    const verdict = verdictOf(patterns, path.slice(base === "/" ? 1 : base.length + 1), isFolder)
    if (verdict !== undefined) return verdict
  }
  return false
}
