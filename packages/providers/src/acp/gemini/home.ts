/** Where Gemini CLI keeps its files. */
import { readFile } from "node:fs/promises"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { ProviderFailed } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Environment } from "../../environment.ts"
import { linesFrom, namesIn } from "../../files.ts"

export const homeOf = (env: Environment): string => env.GEMINI_CLI_HOME || env.HOME || homedir()

export const textIn = (file: string): Promise<string> => readFile(file, "utf8").catch(() => "")

export const failedAs =
  (failure: string) =>
  (cause: unknown): ProviderFailed =>
    new ProviderFailed({ message: `${failure} (${cause}).` })

export const onDisk = <A>(failure: string, action: () => Promise<A>): Effect.Effect<A, ProviderFailed> =>
  Effect.tryPromise({ try: action, catch: failedAs(failure) })

/** Each is `~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl`, with the start of the id. The oldest is the one in use. */
export const sessionFiles = async (env: Environment, sessionId: string): Promise<ReadonlyArray<string>> => {
  const projects = join(homeOf(env), ".gemini", "tmp")
  const files: Array<string> = []
  for (const project of await namesIn(projects)) {
    const chats = join(projects, project, "chats")
    const names = (await namesIn(chats)).filter((name) => name.endsWith(`-${sessionId.slice(0, 8)}.jsonl`))
    for (const file of names.sort().map((name) => join(chats, name))) {
      for await (const header of linesFrom(file, 0)) {
        if (header.includes(`"sessionId":"${sessionId}"`)) files.push(file)
        break
      }
    }
  }
  return files
}

export const projectOf = (sessionFile: string): string => dirname(dirname(sessionFile))
