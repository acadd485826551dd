import { existsSync } from "node:fs"
import { readFile, stat } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { namesIn } from "../errors.ts"
import { firstRecordIn } from "../jsonl.ts"
import { type Line, reportIn } from "./lines.ts"

const decodeMeta = Schema.decodeOption(Schema.parseJson(Schema.Struct({ toolUseId: Schema.String })))

/** Ids come from the file, and become parts of a path. */
const isName = (id: string | null | undefined): id is string => /^[\w-]+$/.test(id ?? "")

/** A subagent that was cut off left no result to name it, but the note beside its file names the call. */
const startedBy = async (folder: string, callId: string): Promise<string | undefined> => {
  for (const name of await namesIn(folder)) {
    if (!name.endsWith(".meta.json")) continue
    const meta = Option.getOrNull(decodeMeta(await readFile(join(folder, name), "utf8")))
    if (meta?.toolUseId === callId) return join(folder, name.replace(/meta\.json$/, "jsonl"))
  }
  return undefined
}

/** The file of the subagent that a call started. A fork's copied calls have theirs under the session they came from. */
export const subagentFile = async (
  sessionPath: string,
  call: { readonly id: string; readonly line: Line; readonly answer: Line | null },
): Promise<string | null> => {
  const { requestSessionId, forkedFrom, sessionId } = call.line
  const project = dirname(sessionPath)
  const sessions = [requestSessionId, forkedFrom?.sessionId, sessionId, basename(sessionPath, ".jsonl")].filter(isName)
  const folders = [...new Set(sessions)].map((id) => join(project, id, "subagents"))
  const { agentId } = reportIn(call.answer)
  const files = isName(agentId)
    ? [...folders, project].map((folder) => join(folder, `agent-${agentId}.jsonl`))
    : await Promise.all(folders.map((folder) => startedBy(folder, call.id)))
  return files.find((file) => file !== undefined && existsSync(file)) ?? null
}

const agentFilesIn = async (folder: string, recursive: boolean): Promise<ReadonlyArray<string>> =>
  (await namesIn(folder, recursive))
    .filter((name) => /^agent-.*\.jsonl$/.test(basename(name)))
    .sort()
    .map((name) => join(folder, name))

/** The files of all of a session's subagents, or only those that were written to since a time. */
export const subagentFilesOf = async (
  sessionPath: string,
  sessionId: string | null,
  since?: number,
): Promise<ReadonlyArray<string>> => {
  if (!isName(sessionId)) return []
  const project = dirname(sessionPath)
  const found: Array<string> = []
  for (const file of await agentFilesIn(join(project, sessionId, "subagents"), true)) {
    if (since === undefined || (await stat(file)).mtimeMs >= since) found.push(file)
  }
  // Versions before 2.1 kept them beside the sessions.
  for (const file of since === undefined ? await agentFilesIn(project, false) : []) {
    if ((await firstRecordIn(file))?.sessionId === sessionId) found.push(file)
  }
  return found
}
