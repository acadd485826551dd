import { type FoundSession, type HeddleError, NotSupported, type Output } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Importer, SessionFile } from "../../provider/importer.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { readOwnSessions, readSessionImports, type SessionImport } from "../../store/views/imports.ts"
import { SessionRemover } from "../SessionRemover.ts"
import { sessionKeyOf } from "./identity.ts"

export const requireImporter: Effect.Effect<Importer, NotSupported, Settings> = Effect.flatMap(
  Settings,
  ({ importer }): Effect.Effect<Importer, NotSupported> =>
    importer ??
    new NotSupported({ field: "type", message: "This engine has no session readers. Give engineLayer an importer." }),
)

const standingOf = (
  file: SessionFile,
  past: SessionImport | undefined,
  madeFor: string | undefined,
): Pick<FoundSession, "status" | "threadId"> => {
  if (madeFor !== undefined) return { status: "own", threadId: madeFor }
  if (past === undefined) return { status: "new", threadId: null }
  if (past.deleted === 1) return { status: "deleted", threadId: null }
  return { status: past.bytes === file.bytes ? "imported" : "grown", threadId: past.threadId }
}

/** Newest first. Of several copies of one session, only the newest is listed. */
export const listSessions: Effect.Effect<
  Output<"import.list">,
  HeddleError,
  Database | SessionRemover | Settings
> = Effect.gen(function* () {
  // After a kill, a deleted thread's sessions may still be on their way out.
  yield* (yield* SessionRemover).settled
  const files = yield* (yield* requireImporter).discover
  const [imports, own] = yield* (yield* Database).read(Effect.all([readSessionImports, readOwnSessions]))
  const sessions = new Map<string, FoundSession>()
  for (const file of files.toSorted((a, b) => Date.parse(b.modifiedAt) - Date.parse(a.modifiedAt))) {
    const { path, format, nativeId, title, cwd, model, startedAt, modifiedAt, bytes } = file
    const key = sessionKeyOf(file, path)
    if (sessions.has(key)) continue
    const standing = standingOf(file, imports.get(key), nativeId === null ? undefined : own.get(nativeId))
    sessions.set(key, { path, format, nativeId, title, cwd, model, startedAt, modifiedAt, bytes, ...standing })
  }
  return { sessions: [...sessions.values()] }
})
