import type { ItemBody, McpServerNotFound, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Attachment } from "../../domain/runs/progress.ts"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import { budgetsFor, windowAt, windowOf } from "../../history/budget.ts"
import { sizeOf } from "../../history/messages.ts"
import { portableHistory } from "../../history/portable.ts"
import { findAnchor, findRoute, logTransferOf, NEW_SESSION, notesOf, transferOf } from "../../history/route.ts"
import { summarySettings } from "../../history/summarise.ts"
import { HistoryUnavailable, type ProviderError, ProviderFailed } from "../../provider/errors.ts"
import type {
  PortableMessage,
  Prompt,
  Provider,
  ProviderSession,
  SessionOrigin,
  SessionSettings,
} from "../../provider/port.ts"
import type { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { requireRun } from "../../store/views/tree.ts"
import { usableMcpServers } from "../capabilities.ts"
import { Sessions } from "./Sessions.ts"

export interface OpenedSession extends Pick<Attachment, "providerThread" | "transfer"> {
  readonly session: ProviderSession
  /** What the session lacks. It is added only once the run is on record as attached. */
  readonly missed: ReadonlyArray<PortableMessage>
  readonly notes: ReadonlyArray<ItemBody>
}

export interface Purpose {
  readonly prompt: Prompt | null
  /** The session is only to write a summary, and is thrown away after that. */
  readonly summarises: boolean
}

export const sessionSettings = ({ id, settings }: ThreadState, cwd: string): SessionSettings => ({
  threadId: id,
  cwd,
  model: settings.modelSelection.model ?? null,
  effort: settings.modelSelection.options?.effort ?? null,
  instructions: settings.instructions,
  runtimeMode: settings.runtimeMode,
  interactionMode: settings.interactionMode,
})

const firstThatOpens = (
  origins: ReadonlyArray<SessionOrigin>,
  open: (origin: SessionOrigin) => ReturnType<Sessions["open"]>,
): Effect.Effect<
  { session: ProviderSession; way: SessionOrigin["way"]; refusals: ReadonlyArray<string> },
  ProviderError
> =>
  Effect.gen(function* () {
    const refusals = new Set<string>()
    for (const origin of origins) {
      const opened = yield* Effect.either(open(origin))
      if (Either.isRight(opened)) return { session: opened.right, way: origin.way, refusals: [...refusals] }
      if (opened.left._tag !== "HistoryUnavailable") return yield* opened.left
      refusals.add(opened.left.message)
    }
    return yield* new ProviderFailed({ message: `No session could be opened. ${[...refusals].join(" ")}` })
  })

/**
 * Opens a session at the run's parent, by the first way that works. Fork, rollback, undo, a change of
 * provider and a lost native session all come down to this.
 */
export const openSession = (
  thread: ThreadState,
  run: ActiveRun,
  provider: Provider,
  folder: { readonly path: string; readonly inode: string | undefined },
  { prompt, summarises }: Purpose,
): Effect.Effect<OpenedSession, ProviderError | StorageFailed | McpServerNotFound, Database | Sessions | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const sessions = yield* Sessions
    const { instanceId, driver, capabilities } = provider
    const mcpServers = yield* usableMcpServers(thread.settings.mcpServers)
    const settings = { ...sessionSettings(thread, folder.path), ...(mcpServers.length > 0 && { mcpServers }) }
    const tip = sessions.tipOf(thread.id)
    if (tip?.runId === run.parentRunId && !summarises) {
      const session = yield* sessions.resume(thread.id, provider, settings, folder.inode)
      if (session !== null)
        return { session, providerThread: tip.providerThreadId, transfer: null, missed: [], notes: [] }
    }

    const promptSize = prompt === null ? 0 : sizeOf([{ role: "user", ...prompt }])
    const parent = run.parentRunId === null ? null : yield* read(requireRun(run.parentRunId))
    const budgets = budgetsFor(yield* windowAt(read, parent, provider, settings.model), promptSize)
    const route = parent === null ? NEW_SESSION : yield* findRoute(read, thread.id, parent, provider, budgets)

    // A summary is written in a copy where there can be one, which leaves the native thread fit to go back to.
    const origins = summarises ? route.origins.toReversed() : route.origins
    const open = (origin: SessionOrigin) =>
      sessions.open(thread.id, provider, origin, summarises ? summarySettings(settings) : settings, folder.inode)
    // Another thread may begin a run in the native thread while it is copied as it stands.
    const confirmTip = Effect.gen(function* () {
      const now = parent === null ? null : yield* read(findAnchor(parent, instanceId))
      if (now?.last.id !== now?.run.id)
        yield* new HistoryUnavailable({ message: "The session went on while it was copied." })
    })
    const { session, way, refusals } = yield* firstThatOpens([...origins, { way: "new" }], (origin) =>
      origin.way === "fork" && !capabilities.fork ? Effect.zipLeft(open(origin), confirmTip) : open(origin),
    )

    const openedFrom = way === "new" ? null : (route.anchor?.providerThread.id ?? null)
    const providerThread =
      openedFrom !== null && way !== "fork"
        ? openedFrom
        : {
            instanceId,
            driver,
            nativeId: session.nativeId,
            rewinds: capabilities.rewind,
            forkedFromProviderThreadId: openedFrom,
          }
    if (parent === null) return { session, providerThread, transfer: null, missed: [], notes: [] }
    if (capabilities.readsLog) {
      return { session, providerThread, transfer: logTransferOf({ parent, instanceId, way }), missed: [], notes: [] }
    }

    const told = session.contextWindow
    const { seed } = told === undefined ? budgets : budgetsFor(windowOf(provider, settings.model, told), promptSize)
    const limits = { budget: seed, takesImages: capabilities.images }
    const missed = way === "new" ? yield* portableHistory(read, parent, limits) : route.missed
    const forksAtTip = capabilities.forkAtTip === true
    const arrival = { parent, instanceId, forksAtTip, way, missed, passedOver: route.passedOver, refusals }
    return { session, providerThread, transfer: transferOf(arrival), missed: missed.messages, notes: notesOf(arrival) }
  })
