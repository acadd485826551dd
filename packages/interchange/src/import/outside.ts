/** Reads the ends of the sessions that Heddle has in Claude Code and Codex, where a person may have gone on. */
import { existsSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import type { OutsideQuery, OutsideReader, SessionPart } from "@heddle/core"
import { projectFolder } from "@heddle/providers/claude/records"
import { decodePosition } from "@heddle/providers/codex/records"
import * as Effect from "effect/Effect"
import { readClaude } from "./claude/read.ts"
import { idsOf, newestRollouts, rolloutsIn, startOf } from "./codex/files.ts"
import { readCodex } from "./codex/read.ts"
import type { Environment } from "./discover.ts"
import { cannotRead, namesIn } from "./errors.ts"
import { Rereader } from "./jsonl.ts"

const DAY_MS = 86_400_000
/** A file system may round a file's time down by this much. */
const COARSEST_TIME_MS = 2000

type Session = OutsideQuery["sessions"][number]
type End = (rereader: Rereader) => AsyncIterable<SessionPart>

/** `endsIn` gives a way to read each session whose file is there. */
const readerOf =
  (
    home: string,
    endsIn: (query: OutsideQuery) => AsyncIterable<{ session: Session; path: string; end: End }>,
  ): OutsideReader["read"] =>
  (query) =>
    Effect.tryPromise({
      try: async () => {
        const found = new Map<string, Array<SessionPart>>()
        for await (const { session, path, end } of endsIn(query)) {
          if (statSync(path).mtimeMs < query.since - COARSEST_TIME_MS) continue
          const [parts, rereader]: [Array<SessionPart>, Rereader] = [[], new Rereader()]
          try {
            for await (const part of end(rereader)) parts.push(part)
          } finally {
            await rereader.close()
          }
          found.set(session.nativeId, parts)
        }
        return found
      },
      catch: (error) => cannotRead(home, error),
    })

export const claudeOutside = (env: Environment): OutsideReader["read"] => {
  const projects = join(env.CLAUDE_CONFIG_DIR || join(env.HOME || homedir(), ".claude"), "projects")
  return readerOf(projects, async function* (query) {
    for (const session of query.sessions) {
      const fileIn = (project: string) => join(projects, project, `${session.nativeId}.jsonl`)
      const usual = fileIn(projectFolder(query.cwd))
      // A session stays under the folder that it began in, and a fork under its source's.
      const path = existsSync(usual) ? usual : (await namesIn(projects)).map(fileIn).find(existsSync)
      if (path !== undefined) yield { session, path, end: (rereader) => readClaude(path, rereader, query) }
    }
  })
}

/** The rollouts that were begun on the days from a time until now. Their folders have local dates. */
const rolloutsSince = async (sessions: string, time: number): Promise<ReadonlyArray<string>> => {
  const first = new Date(time - DAY_MS).toISOString().slice(0, 10).split("-")
  const walk = async (date: ReadonlyArray<string>): Promise<ReadonlyArray<string>> => {
    if (date.length === first.length) return rolloutsIn(join(sessions, ...date), false)
    const later = (await namesIn(join(sessions, ...date)))
      .map((name) => [...date, name])
      .filter((inner) => inner.join() >= first.slice(0, inner.length).join())
    return (await Promise.all(later.map(walk))).flat()
  }
  return walk([])
}

export const codexOutside = (env: Environment): OutsideReader["read"] => {
  const home = env.CODEX_HOME || join(env.HOME || homedir(), ".codex")
  return readerOf(home, async function* (query) {
    const began = Math.min(...query.sessions.map(({ nativeId }) => startOf(nativeId) || query.since))
    const all = await rolloutsSince(join(home, "sessions"), began)
    const newest = newestRollouts(all)
    for (const session of query.sessions) {
      const path = newest.get(session.nativeId)
      if (path === undefined) continue
      const isRelated = (thread: string) => thread === session.nativeId || startOf(thread) >= query.since
      const files = all.filter((file) => isRelated(idsOf(file).thread))
      const position = Effect.runSync(Effect.orElseSucceed(decodePosition(session.position ?? ""), () => null))
      yield { session, path, end: (rereader) => readCodex(path, rereader, { ...query, position, files }) }
    }
  })
}
