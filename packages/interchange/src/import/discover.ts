import { realpath, stat } from "node:fs/promises"
import { join, resolve } from "node:path"
import type { SessionFacts, SessionFile } from "@heddle/core"
import * as Effect from "effect/Effect"
import { glanceAtClaude } from "./claude/Facts.ts"
import { factsOf, glanceAtCodex, newestRollouts, rolloutsUnder } from "./codex/files.ts"
import { cannotRead, namesIn } from "./errors.ts"

export type Environment = Readonly<Record<string, string | undefined>>

const OPEN_AT_ONCE = 16

const claudeFilesUnder = async (home: string): Promise<ReadonlyArray<string>> => {
  const projects = (await namesIn(join(home, "projects"))).map((name) => join(home, "projects", name))
  const isSession = (name: string) => name.endsWith(".jsonl") && !name.startsWith("agent-")
  const filesIn = async (folder: string) => (await namesIn(folder)).filter(isSession).map((name) => join(folder, name))
  return (await Promise.all(projects.map(filesIn))).flat()
}

const AGENTS = [
  {
    format: "claude",
    variable: "CLAUDE_CONFIG_DIR",
    folder: ".claude",
    list: claudeFilesUnder,
    glance: glanceAtClaude,
  },
  {
    format: "codex",
    variable: "CODEX_HOME",
    folder: ".codex",
    list: async (home: string) => [...newestRollouts(await rolloutsUnder(home)).values()],
    glance: (path: string) => glanceAtCodex(path),
  },
] as const
type Agent = (typeof AGENTS)[number]

const homesOf = async ({ variable, folder }: Agent, environments: ReadonlyArray<Environment>) => {
  const homes = environments.flatMap((env) => {
    const user = env.HOME || env.USERPROFILE
    return env[variable] || (user ? join(user, folder) : [])
  })
  return new Set(await Promise.all(homes.map((home) => realpath(home).catch(() => resolve(home)))))
}

/** A file that cannot be read is listed bare, so that importing it tells why. One that has just gone is not. */
const describe = async ({ format, glance }: Agent, path: string): Promise<ReadonlyArray<SessionFile>> => {
  const info = await stat(path).catch(() => null)
  if (!info?.isFile()) return []
  const facts = await glance(path, info.size).catch((): SessionFacts => ({ ...factsOf(null), format }))
  return facts === null ? [] : [{ ...facts, path, bytes: info.size, modifiedAt: info.mtime.toISOString() }]
}

/** The sessions that an agent started in any of these environments would have left, newest first. */
export const discoverSessions = (environments: ReadonlyArray<Environment>) =>
  Effect.gen(function* () {
    const found: Array<ReadonlyArray<SessionFile>> = []
    for (const agent of AGENTS) {
      for (const home of yield* Effect.promise(() => homesOf(agent, environments))) {
        const paths = yield* Effect.tryPromise({
          try: () => agent.list(home),
          catch: (error) => cannotRead(home, error),
        })
        const glance = (path: string) => Effect.promise(() => describe(agent, path))
        found.push((yield* Effect.forEach(paths, glance, { concurrency: OPEN_AT_ONCE })).flat())
      }
    }
    return found.flat().sort((a, b) => b.modifiedAt.localeCompare(a.modifiedAt) || a.path.localeCompare(b.path))
  })
