/** How another program's session is recognised, which provider it belongs to, and the list of those on disk. */
import { createHash } from "node:crypto"
import {
  type FoundSession,
  type HeddleError,
  type ModelSelection,
  NotSupported,
  type Output,
  type ProviderNotFound,
  type SessionFormat,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Importer, SessionFacts, SessionFile, SessionPart } from "../../provider/importer.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { readOwnSessions, readSessionImports, type SessionImport } from "../../store/views/sessions.ts"
import { listProviders, requireProvider } from "../providers.ts"
import { Registry } from "../Registry.ts"
import { SessionRemover } from "../SessionRemover.ts"

export const hashOf = (...values: ReadonlyArray<unknown>): string =>
  createHash("sha256").update(JSON.stringify(values)).digest("base64url").slice(0, 22)

/** The same wherever the file is moved to. It is a hash, since it outlives a thread that is deleted. */
export const sessionKeyOf = ({ format, nativeId }: SessionFacts, path: string): string =>
  hashOf(format, nativeId ?? path)

/** The digest of a session up to and with this part. Two readings that agree at a run's end agree on all before it. */
export const digestWith = (digest: string, part: SessionPart): string => {
  switch (part.type) {
    case "run_start":
      return hashOf(digest, part.key, part.kind, part.prompt)
    case "item":
      return part.aside ? digest : hashOf(digest, part.body, part.status)
    case "usage":
      return part.spentIn === undefined ? hashOf(digest, part.usage) : digest
    case "run_end":
      return hashOf(digest, part.outcome)
    case "session":
    case "problem":
      return digest
  }
}

/** The instance that imported runs are recorded on. It need not be configured: one that is added later finds them. */
export interface HomeInstance {
  readonly instanceId: string
  readonly driver: string
}

const USUAL_HOMES: Record<SessionFormat, HomeInstance> = {
  claude: { instanceId: "claudeAgent", driver: "claude-agent" },
  codex: { instanceId: "codex", driver: "codex" },
  atif: { instanceId: "atif", driver: "atif" },
}

/** A configured instance of the format's driver, the preferred one if it is such. */
export const homeOf = (
  format: SessionFormat,
  preferredId: string | undefined,
): Effect.Effect<HomeInstance, never, Registry> =>
  Effect.gen(function* () {
    const usual = USUAL_HOMES[format]
    const ids = [preferredId ?? [], usual.instanceId, yield* (yield* Registry).ids].flat()
    const providers = yield* Effect.allSuccesses(ids.map(requireProvider))
    const { instanceId, driver } = providers.find((provider) => provider.driver === usual.driver) ?? usual
    return { instanceId, driver }
  })

export const selectionOn = ({ instanceId }: HomeInstance, model: string | null): ModelSelection => ({
  instanceId,
  ...(model && { model }),
})

/** Where a new thread goes on if the command does not say: at home, or else on the first provider that is ready. */
export const defaultSelection = (
  home: HomeInstance,
  model: string | null,
): Effect.Effect<ModelSelection, ProviderNotFound, Registry | Settings> =>
  Effect.gen(function* () {
    const [configured] = yield* Effect.allSuccesses([requireProvider(home.instanceId)])
    if (configured?.driver === home.driver) return selectionOn(home, model)
    const { providers } = yield* listProviders
    const ready = providers.find(({ available, driver }) => available && driver !== "echo")
    return { instanceId: (ready ?? (yield* requireProvider("echo"))).instanceId }
  })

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
