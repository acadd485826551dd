/** Removes the copies of a conversation that Gemini CLI keeps. */
import { rm, stat } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { privateRootOf, type Removal } from "@heddle/core"
import * as Schema from "effect/Schema"
import type { Environment } from "../../environment.ts"
import { erase, namesIn } from "../../files.ts"
import { projectOf, sessionFiles, textIn } from "./home.ts"
import type { SessionFile } from "./SessionFile.ts"

const isSessionId = Schema.is(Schema.UUID)

/**
 * Its own `--delete-session` is not safe to use: given an id that it does not find, it reads the id's first digits as a
 * place in its list, and deletes that session. The session's file goes last, so that this can be done again.
 */
export const removeSession = async (env: Environment, sessionId: string): Promise<Removal> => {
  const files = isSessionId(sessionId) ? await sessionFiles(env, sessionId) : []
  for (const file of files) {
    const project = projectOf(file)
    const sideFiles = [
      sessionId,
      `chats/${sessionId}`,
      `tool-outputs/session-${sessionId}`,
      `logs/session-${sessionId}.jsonl`,
    ]
    for (const name of sideFiles) await erase(join(project, name))
    await erase(file)
    if (await isSpentPrivateProject(project)) await erase(project)
  }
  return files.length > 0 ? "removed" : "absent"
}

/** Whether it is a private folder's, and has no conversation left. Each start leaves a file that lists the folder. */
const isSpentPrivateProject = async (project: string): Promise<boolean> => {
  const folder = (await textIn(join(project, ".project_root"))).trim()
  if (folder === "" || privateRootOf(folder) === null) return false
  for (const name of await namesIn(join(project, "chats"))) {
    const messages = (await textIn(join(project, "chats", name))).split("\n").filter((line) => line.startsWith('{"id"'))
    if (messages.some((line) => !line.includes('"text":"<session_context>'))) return false
  }
  return true
}

/** When a request fails, it copies the whole conversation to a file that anybody can read and no delete would find. */
export const removeErrorReports = async (env: Environment, session: SessionFile, since: number): Promise<void> => {
  const folder = env.TMPDIR || tmpdir()
  const mark = `temporary directory is: ${projectOf(session.path)}\\n`
  const names = await namesIn(folder).catch(() => [])
  for (const file of names
    .filter((name) => name.startsWith("gemini-client-error-"))
    .map((name) => join(folder, name))) {
    const isNew = await stat(file).then(
      ({ mtimeMs }) => mtimeMs > since - 1000,
      () => false,
    )
    if (isNew && (await textIn(file)).includes(mark)) await rm(file, { force: true })
  }
}
