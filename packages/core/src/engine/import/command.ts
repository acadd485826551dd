/** `thread.import`: reads a session's file into a new thread, or adds what the file has gained to an earlier one. */
import { stat } from "node:fs/promises"
import { isAbsolute } from "node:path"
import { isDeepStrictEqual } from "node:util"
import {
  type HeddleError,
  ImportFailed,
  type ImportThread,
  InvalidRequest,
  type ItemBody,
  type ModelSelection,
  NothingToImport,
  type Receipt,
  type TokenUsage,
} from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { idTaken } from "../../domain/commands/settings.ts"
import { busy } from "../../domain/decision.ts"
import { checkpointAfter } from "../../domain/imports.ts"
import { hasOpenRuns, type ThreadState } from "../../domain/thread.ts"
import { pointAt } from "../../history/points.ts"
import type { SessionFacts, SessionPart } from "../../provider/importer.ts"
import type { Settings } from "../../Settings.ts"
import { Database, type Query } from "../../store/Database.ts"
import { rootMessage } from "../../store/errors.ts"
import { readEvents } from "../../store/log/events.ts"
import { type ImportedRun, readImportedRuns, readLastImport } from "../../store/views/sessions.ts"
import type { Draft } from "../../thread/draft.ts"
import { Owners } from "../../thread/Owners.ts"
import { checkWorktreePath } from "../../workspace/folders.ts"
import { requireSelection } from "../providers.ts"
import type { Registry } from "../Registry.ts"
import { concealer } from "../runs/secrets.ts"
import {
  defaultSelection,
  digestWith,
  type HomeInstance,
  homeOf,
  requireImporter,
  selectionOn,
  sessionKeyOf,
} from "./sessions.ts"
import { makeProblems, makeTranscriber, validTime } from "./transcribe.ts"

/** What differs between a first import and a later one: the events before the session's runs, and after them. */
interface Destination {
  /** How many of the session's runs the thread has already. */
  readonly shared: number
  readonly counted: ReadonlyMap<string, TokenUsage>
  /** The last bad line that the thread tells of. */
  readonly toldUpTo: number
  readonly preferred: ModelSelection | undefined
  readonly begin: (facts: SessionFacts, home: HomeInstance, startedAt: string) => void
  readonly conclude: (reading: Reading) => Effect.Effect<Conclusion, HeddleError, Registry | Settings>
}

/** A session that has been read to its end. */
interface Reading {
  readonly facts: SessionFacts
  readonly home: HomeInstance
  readonly firstPrompt: string | null
  readonly now: string
  /** Ends the last run with these items. */
  readonly finish: (notices: ReadonlyArray<ItemBody>) => void
}

interface Conclusion {
  readonly lastRunId: string
  readonly notes: ReadonlyArray<string>
}

const MAX_TITLE = 80

const titleOf = (prompt: string | null): string | null => {
  const characters = [
    ...(prompt ?? "")
      .slice(0, 10 * MAX_TITLE)
      .replace(/\s+/g, " ")
      .trim(),
  ]
  return characters.length > MAX_TITLE ? `${characters.slice(0, MAX_TITLE - 1).join("")}…` : characters.join("") || null
}

const folderGone = (cwd: string): string =>
  `The session's folder ${cwd} is not there, so the thread works in a private empty one. Give it another with \`heddle update --folder\` or thread.update.`

/** A session's first import, which makes the thread. */
const freshThread = (command: ImportThread, draft: Draft): Destination => ({
  shared: 0,
  counted: new Map(),
  toldUpTo: 0,
  preferred: command.modelSelection,

  begin: ({ model }, home, startedAt) =>
    draft.take(startedAt, { type: "thread", command, modelSelection: selectionOn(home, model) }),

  conclude: ({ facts: { cwd, title, model, format }, home, firstPrompt, now, finish }) =>
    Effect.gen(function* () {
      const isThere = cwd !== null && (yield* Effect.isSuccess(checkWorktreePath(cwd)))
      const notes = cwd === null || isThere ? [] : [folderGone(cwd)]
      finish(notes.map((text) => ({ type: "notice", code: "folder_gone", text })))
      const { head } = draft.thread()
      if (head === null) return yield* new NothingToImport({ message: `${command.path} holds no conversation.` })

      const modelSelection = command.modelSelection ?? (yield* defaultSelection(home, model))
      if (command.modelSelection === undefined && format !== "atif" && modelSelection.instanceId !== home.instanceId) {
        notes.push(`No provider has the driver "${home.driver}", so the thread is on "${modelSelection.instanceId}".`)
      }
      const settings = { modelSelection, title: title ?? titleOf(firstPrompt), worktreePath: isThere ? cwd : null }
      draft.take(now, { type: "settings", settings })
      return { lastRunId: head.runId, notes }
    }),
})

interface Survey {
  readonly facts: SessionFacts | null
  readonly digest: string
  readonly runs: number
  /** How many runs the thread has already, and the last of them. */
  readonly shared: number
  readonly sharedRunId: string | null
}

/** Reads the session through without writing, since only a run's end shows whether the thread has it. */
const survey = (parts: Stream.Stream<SessionPart, ImportFailed>, known: ReadonlyArray<ImportedRun>) => {
  const runIds = new Map(known.map(({ digest, runId }) => [digest, runId]))
  const start: Survey = { facts: null, digest: "", runs: 0, shared: 0, sharedRunId: null }
  return Stream.runFold(parts, start, (seen, part): Survey => {
    if (part.type === "session") return { ...seen, facts: part }
    const digest = digestWith(seen.digest, part)
    if (part.type !== "run_end") return { ...seen, digest }
    const runs = seen.runs + 1
    const sharedRunId = runIds.get(digest)
    return { ...seen, digest, runs, ...(sharedRunId !== undefined && { shared: runs, sharedRunId }) }
  })
}

/**
 * A later import, which adds the session's new runs after the last one that both have. The head follows
 * them only if it is where the last import left it. Otherwise they are a branch, and the user's work stays in view.
 */
const grownThread = (
  { threadId, path, update, modelSelection }: ImportThread,
  before: ThreadState,
  parts: Stream.Stream<SessionPart, ImportFailed>,
  draft: Draft,
  now: string,
): Effect.Effect<Destination, HeddleError, Database> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const past = yield* read(readLastImport(threadId))
    if (update !== true || before.deleted || past === null) return yield* idTaken(before, "threadId")
    if (hasOpenRuns(before) || before.restore !== null) return yield* busy(before)

    const known = yield* read(readImportedRuns(threadId))
    const { facts, runs, shared, sharedRunId } = yield* survey(parts, known)
    if (facts === null || sessionKeyOf(facts, path) !== past.session) {
      const message = `${path} is not the session that thread "${threadId}" was imported from. Choose another thread id.`
      return yield* new ImportFailed({ message })
    }
    const parent = (yield* read(pointAt(sharedRunId)))?.head ?? null
    const follows = before.head?.runId === past.lastRunId && before.pendingMerges.length === 0

    return {
      // What the file gains after a survey that found nothing new is left for the next import.
      shared: runs === shared ? Number.POSITIVE_INFINITY : shared,
      counted: new Map(known.flatMap((run) => [...(run.unshown ?? []), run]).map(({ key, usage }) => [key, usage])),
      toldUpTo: past.lastProblemLine,
      preferred: modelSelection ?? before.settings.modelSelection,

      begin: ({ model }, home) => {
        if (runs === shared) return
        draft.take(now, { type: "settings", settings: { modelSelection: selectionOn(home, model) } })
        draft.take(now, { type: "head", to: parent })
      },

      conclude: ({ finish }) =>
        Effect.sync(() => {
          finish([])
          const added = draft.thread().runCount - before.runCount
          const lastRunId = (added > 0 ? draft.thread().head?.runId : undefined) ?? past.lastRunId
          const settings = { modelSelection: modelSelection ?? before.settings.modelSelection }
          if (!isDeepStrictEqual(settings.modelSelection, draft.thread().settings.modelSelection)) {
            draft.take(now, { type: "settings", settings })
          }
          if (follows && added > 0) return { lastRunId, notes: [] }

          draft.take(now, { type: "head", to: before.head })
          if (added === 0) return { lastRunId, notes: [] }
          draft.take(now, { type: "files", to: before.filesAt })
          const note = `The thread has moved on since its last import, so the new turns are a branch. Fork it or roll back to it at checkpoint ${checkpointAfter(threadId, lastRunId)}.`
          return { lastRunId, notes: [note] }
        }),
    }
  })

const currentTime = Effect.map(Clock.currentTimeMillis, (ms) => new Date(ms).toISOString())

const sizeOf = (path: string): Effect.Effect<number, InvalidRequest | ImportFailed> =>
  Effect.gen(function* () {
    if (!isAbsolute(path)) {
      return yield* new InvalidRequest({
        field: "path",
        message: `path: "${path}" is relative. Give an absolute path.`,
      })
    }
    const refuse = (cause: string) => new ImportFailed({ message: `Cannot read ${path}: ${cause}. Check the path.` })
    const found = yield* Effect.tryPromise({ try: () => stat(path), catch: (error) => refuse(rootMessage(error)) })
    return found.isFile() ? found.size : yield* refuse(found.isDirectory() ? "it is a folder" : "it is not a file")
  })

const readInto = (draft: Draft, before: ThreadState | null, command: ImportThread) =>
  Effect.gen(function* () {
    const { path, modelSelection } = command
    if (modelSelection !== undefined) yield* requireSelection(modelSelection)
    // Taken first, so that a file which grows while it is read counts as grown.
    const bytes = yield* sizeOf(path)
    const { read, price } = yield* requireImporter
    const conceal = yield* concealer
    const parts = read(path, command.format ?? null)
    const began = yield* currentTime

    const destination =
      before === null ? freshThread(command, draft) : yield* grownThread(command, before, parts, draft, began)
    const problems = makeProblems(destination.toldUpTo)

    const open = (facts: SessionFacts) =>
      Effect.map(homeOf(facts.format, destination.preferred?.instanceId), (home) => {
        const { shared, counted } = destination
        const startedAt = validTime(facts.startedAt) ?? began
        destination.begin(facts, home, startedAt)
        const transcriber = makeTranscriber({ draft, home, problems, startedAt, shared, counted, price, conceal })
        return { facts, home, transcriber }
      })
    const seen: { session?: Effect.Effect.Success<ReturnType<typeof open>>; firstPrompt?: string | undefined } = {}

    yield* Stream.runForEach(parts, (part) =>
      Effect.gen(function* () {
        if (part.type === "problem") return problems.add(part)
        if (part.type === "session") seen.session = { ...(seen.session ?? (yield* open(part))), facts: part }
        if (part.type === "run_start") seen.firstPrompt ??= part.prompt?.text
        if (seen.session === undefined)
          return yield* Effect.dieMessage("The session reader gave a run before the facts")
        seen.session.transcriber.take(part)
        yield* draft.saveIfFull
      }),
    )
    if (seen.session === undefined) return yield* new NothingToImport({ message: `${path} holds no conversation.` })

    const { facts, home, transcriber } = seen.session
    const now = yield* currentTime
    const reading = { facts, home, firstPrompt: seen.firstPrompt ?? null, now, finish: transcriber.finish }
    const { lastRunId, notes } = yield* destination.conclude(reading)
    const { lastLine: lastProblemLine, ...found } = problems.summary()
    const report = {
      format: facts.format,
      ...transcriber.added(),
      lastRunId,
      ...found,
      notes: [...notes, ...transcriber.notes()],
    }
    const session = sessionKeyOf(facts, path)
    const active = report.runs > 0 && { activeAt: transcriber.lastTime() }
    const summary = { session, bytes, lastRunId, lastProblemLine, ...active, report }
    draft.take(now, { type: "session_read", summary })
    return yield* draft.publish
  })

/** Imports all of a session or nothing. The caller holds the thread's lock. */
export const importThread = (
  before: ThreadState | null,
  command: ImportThread,
  fingerprint: string,
): Effect.Effect<Receipt, HeddleError, Database | Owners | Registry | Settings> =>
  Effect.flatMap(Owners, ({ withDraft }) =>
    withDraft(command.threadId, before, { commandId: command.commandId, fingerprint }, (draft) =>
      readInto(draft, before, command),
    ),
  )

/** The report is in the import's last event, so a command that is sent again gets the same one. */
export const withReport = (receipt: Receipt): Query<Receipt> =>
  Effect.map(readEvents(receipt.threadId, receipt.sequence - 1, 1), ([event]) =>
    event?.type === "thread.imported" && event.data.report ? { ...receipt, imported: event.data.report } : receipt,
  )
