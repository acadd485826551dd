import { existsSync } from "node:fs"
import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { erase, linesFrom, namesIn } from "../../files.ts"

/** Folders in which the name of whatever belongs to a session begins with its id. */
const SIDE_FOLDERS = ["debug", "file-history", "image-cache", "session-env", "tasks", "todos"]
/** How Claude Code names the project of a private folder. */
const PRIVATE_PROJECT = /-folders-[0-9a-f]{24}$/

const isSessionId = Schema.is(Schema.UUID)

const decodeSlug = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ slug: Schema.String, forkedFrom: Schema.optional(Schema.Unknown) })),
)

const eraseIn = async (folder: string, matches: (name: string) => boolean): Promise<void> => {
  for (const name of (await namesIn(folder)).filter(matches)) await erase(join(folder, name))
}

/** A session's plans are named by its slug. One that a fork has copied names its source's plans. */
const ownSlugsIn = async (transcript: string): Promise<ReadonlyArray<string>> => {
  const isOwn = new Map<string, boolean>()
  for await (const line of linesFrom(transcript, 0)) {
    const entry = line.includes('"slug"') ? Option.getOrNull(decodeSlug(line.toString())) : null
    if (entry !== null && !isOwn.has(entry.slug)) isOwn.set(entry.slug, entry.forkedFrom === undefined)
  }
  return [...isOwn].flatMap(([slug, own]) => (own ? [slug] : []))
}

const unusedForksIn = (configDir: string): string => join(configDir, "heddle-unused-forks")

/**
 * A fork is a copy of its source, and is in no log if its run is stopped or killed before it begins. So it is noted, to go
 * with its source, until the function that this gives is called.
 */
export const noteUnusedFork = async (
  configDir: string,
  sourceId: string,
  forkId: string,
): Promise<() => Promise<void>> => {
  const note = join(unusedForksIn(configDir), `${sourceId}.${forkId}`)
  await mkdir(unusedForksIn(configDir), { recursive: true, mode: 0o700 })
  await writeFile(note, "")
  return () => erase(note)
}

/**
 * Removes a session with its subagents, saved outputs, plans and copies of files, and tells whether it was there. The
 * transcript goes last, so that a removal which is cut off can be done again.
 */
export const removeSession = async (configDir: string, sessionId: string): Promise<boolean> => {
  if (!isSessionId(sessionId)) return false
  for (const note of await namesIn(unusedForksIn(configDir))) {
    const [sourceId, forkId = ""] = note.split(".")
    if (sourceId === sessionId) await removeSession(configDir, forkId)
    if (sourceId === sessionId || forkId === sessionId) await erase(join(unusedForksIn(configDir), note))
  }
  for (const folder of SIDE_FOLDERS) await eraseIn(join(configDir, folder), (name) => name.startsWith(sessionId))

  let found = false
  for (const name of await namesIn(join(configDir, "projects"))) {
    const project = join(configDir, "projects", name)
    const transcript = join(project, `${sessionId}.jsonl`)
    // A fork that works in another folder is filed under its source's, and has its side files under its own.
    if (existsSync(join(project, sessionId))) await erase(join(project, sessionId))
    if (!existsSync(transcript)) continue
    for (const slug of await ownSlugsIn(transcript)) {
      await eraseIn(join(configDir, "plans"), (plan) => plan === `${slug}.md` || plan.startsWith(`${slug}-agent-`))
    }
    const isLast = (await namesIn(project)).filter((entry) => entry.endsWith(".jsonl")).length === 1
    if (isLast && PRIVATE_PROJECT.test(name)) await erase(join(project, "memory"))
    await erase(transcript)
    found = true
  }
  return found
}
