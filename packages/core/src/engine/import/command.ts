import { stat } from "node:fs/promises"
import { isAbsolute } from "node:path"
import {
  type HeddleError,
  ImportFailed,
  type ImportThread,
  InvalidRequest,
  NothingToImport,
  type Receipt,
} from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ThreadState } from "../../domain/thread.ts"
import type { SessionFacts } from "../../provider/importer.ts"
import type { Settings } from "../../Settings.ts"
import type { Database, Query } from "../../store/Database.ts"
import { rootMessage } from "../../store/errors.ts"
import { readEvents } from "../../store/log/events.ts"
import type { Draft } from "../../thread/draft.ts"
import { Owners } from "../../thread/Owners.ts"
import { requireSelection } from "../providers.ts"
import type { Registry } from "../Registry.ts"
import { concealer } from "../runs/secrets.ts"
import { freshThread } from "./fresh.ts"
import { grownThread } from "./grown.ts"
import { sessionKeyOf } from "./identity.ts"
import { requireImporter } from "./list.ts"
import { homeOf } from "./placement.ts"
import { makeProblems } from "./problems.ts"
import { validTime } from "./run.ts"
import { makeTranscriber } from "./transcribe.ts"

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
