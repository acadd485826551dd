import { dirname, join } from "node:path"
import { verdictOf } from "@heddle/core/ignore"
import ignore, { type Ignore } from "ignore"
import { readWhole } from "../files/disk.ts"
import { foldersFromRepositoryRoot, nameFrom } from "../files/paths.ts"
import { guarded } from "./guard.ts"

/** The `.gitignore` files that apply in a folder, the nearest first. */
export type Rules = ReadonlyArray<{ readonly folder: string; readonly patterns: Ignore }>

export const withRulesOf = async (folder: string, outer: Rules): Promise<Rules> => {
  const bytes = await readWhole({ real: join(folder, ".gitignore"), name: ".gitignore" }).catch(() => null)
  if (bytes === null) return outer
  // Without `allowRelativePaths`, a file named "..." throws.
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add(bytes.toString())
  return [{ folder, patterns }, ...outer]
}

export const isIgnored = (rules: Rules, path: string, isFolder: boolean): boolean => {
  for (const { folder, patterns } of rules) {
    const verdict = verdictOf(patterns, nameFrom(folder, path), isFolder)
    if (verdict !== undefined) return verdict
  }
  return false
}

/** The rules that `start` inherits. It was asked for by name, so any that would hide all of it are dropped. */
export const rulesAbove = async (start: string): Promise<Rules> => {
  let rules: Rules = []
  for (const folder of (await foldersFromRepositoryRoot(start)).slice(0, -1)) rules = await withRulesOf(folder, rules)
  return guarded(`A .gitignore in or above ${dirname(start)}`, () =>
    rules.filter(({ folder, patterns }) => !patterns.ignores(`${nameFrom(folder, start)}/`)),
  )
}
