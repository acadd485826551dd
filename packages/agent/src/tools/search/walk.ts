import type { Dirent } from "node:fs"
import { lstat, readdir } from "node:fs/promises"
import { join, posix } from "node:path"
import type { Place } from "../files/paths.ts"
import { failure } from "../tool.ts"
import { guarded } from "./guard.ts"
import { isIgnored, type Rules, rulesAbove, withRulesOf } from "./ignored.ts"

const byName = (a: Dirent, b: Dirent): number => (a.name < b.name ? -1 : 1)

async function* walk(folder: Place, outer: Rules): AsyncGenerator<ReadonlyArray<Place>> {
  // One folder that cannot be read is no reason to give up on the rest.
  const entries = await readdir(folder.real, { withFileTypes: true }).catch(() => [])
  const has = (name: string): boolean => entries.some((entry) => entry.name === name)
  const inherited = has(".git") ? [] : outer
  const rules = has(".gitignore") ? await withRulesOf(folder.real, inherited) : inherited
  const placeOf = ({ name }: Dirent): Place => ({ real: join(folder.real, name), name: posix.join(folder.name, name) })
  const kept = guarded(`A .gitignore in or above ${folder.real}`, () =>
    entries.filter((entry) => entry.name !== ".git" && !isIgnored(rules, placeOf(entry).real, entry.isDirectory())),
  ).toSorted(byName)

  yield kept.filter((entry) => entry.isFile()).map(placeOf)
  for (const entry of kept) if (entry.isDirectory()) yield* walk(placeOf(entry), rules)
}

/** The regular files at or under `start` that git would not ignore, a folder at a time. It follows no links. */
export async function* filesUnder(start: Place): AsyncGenerator<ReadonlyArray<Place>> {
  const stats = await lstat(start.real)
  if (stats.isDirectory()) yield* walk(start, await rulesAbove(start.real))
  else if (stats.isFile()) yield [start]
  else throw failure(`${start.name} is not a regular file.`)
}
