/** Runs that another program made: those of an imported session, and the turns that a person made outside Heddle. */
import {
  checkpointIdFor,
  type EventOf,
  type FolderIdentity,
  type Head,
  type ImportThread,
  type ItemBody,
  type ItemStatus,
  type ModelSelection,
  parseRunId,
  runIdFor,
  type ThreadSettings,
} from "@heddle/contracts"
import { defaultSettings } from "./commands/settings.ts"
import type { Events } from "./decision.ts"
import { activeRunOf } from "./evolve.ts"
import { addItems, openedIfNew, type ProviderThreadChoice } from "./runs/progress.ts"
import type { Usage } from "./spend.ts"
import type { ThreadState } from "./thread.ts"

type Ended = EventOf<"run.ended">["data"]

/** Snapshots that were worked out after the turn. */
export interface TurnFiles {
  readonly folder: FolderIdentity | undefined
  readonly before: string
  readonly after: string
  readonly files: NonNullable<Ended["files"]>
  readonly effects: NonNullable<Ended["effects"]> | null
}

export interface PastRunEnd extends Pick<Ended, "runId" | "position"> {
  readonly outcome: "completed" | "interrupted" | "failed"
  readonly failure: string | undefined
  readonly notices: ReadonlyArray<ItemBody>
  readonly providerThread: ProviderThreadChoice | null
  /** Absent if the run has no snapshots. */
  readonly files: TurnFiles | undefined
  readonly editedFiles: boolean
}

/** One step of an import. It tells of what has happened already, so no queue, budget or mode has a say in it. */
export type Imported =
  | { readonly type: "thread"; readonly command: ImportThread; readonly modelSelection: ModelSelection }
  | { readonly type: "settings"; readonly settings: Partial<ThreadSettings> }
  | { readonly type: "head"; readonly to: Head | null }
  | { readonly type: "files"; readonly to: string | null }
  /** Without a message, it is a compaction. */
  | { readonly type: "run_start"; readonly message: NonNullable<EventOf<"run.queued">["data"]["message"]> | null }
  | { readonly type: "item"; readonly runId: string; readonly status: ItemStatus; readonly body: ItemBody }
  | { readonly type: "usage"; readonly runId: string; readonly usage: Usage }
  | ({ readonly type: "run_end" } & PastRunEnd)
  | { readonly type: "run_counted"; readonly counted: EventOf<"run.imported">["data"] }
  | { readonly type: "session_read"; readonly summary: EventOf<"thread.imported">["data"] }

export const checkpointAfter = (threadId: string, runId: string | undefined): string =>
  checkpointIdFor(threadId, parseRunId(runId ?? "")?.ordinal ?? 0)

const created = ({ threadId, createdBy, creationSource }: ImportThread, modelSelection: ModelSelection): Events => {
  const settings = { ...defaultSettings, modelSelection }
  const family = { rootThreadId: threadId, privateFolderOf: threadId, forkedFrom: null, base: null }
  return [{ type: "thread.created", data: { settings, ...family, createdBy, creationSource } }]
}

/** The events that a run of Heddle's own would end with. */
const ended = (thread: ThreadState, end: PastRunEnd): Events => {
  const { runId, outcome, position, files } = end
  const error = outcome === "failed" ? { _tag: "ProviderFailed", message: end.failure ?? "The turn failed." } : null
  const errors: ReadonlyArray<ItemBody> = error ? [{ type: "error", tag: error._tag, text: error.message }] : []
  const attached = end.providerThread === null ? null : openedIfNew(thread, end.providerThread)
  const { worktreePath } = thread.settings
  const found = files && { worktreePath, snapshot: files.before, ...(files.folder && { folder: files.folder }) }
  // With no snapshot, a rollback over a turn that edited files must say that it cannot restore them.
  const left = files
    ? { snapshot: files.after, files: files.files, ...(files.effects && { effects: files.effects }) }
    : { snapshot: null, files: end.editedFiles ? null : [] }
  return [
    ...(attached?.opened ?? []),
    ...addItems(activeRunOf(thread, runId).run, [...end.notices, ...errors]),
    ...(found ? [{ type: "run.baselined", data: { runId, ...found } } as const] : []),
    ...(attached ? [{ type: "run.attached", data: { runId, providerThreadId: attached.id } } as const] : []),
    { type: "run.ended", data: { runId, outcome, error, position, ...left } },
  ]
}

export const decideImported = (thread: ThreadState | null, imported: Imported): Events => {
  if (imported.type === "thread") return created(imported.command, imported.modelSelection)
  if (thread === null) throw new Error("The session reader gave a run before the session's facts")
  const headRunId = thread.head?.runId ?? null

  switch (imported.type) {
    case "settings":
      return [{ type: "thread.updated", data: { settings: imported.settings } }]
    case "head": {
      const { to } = imported
      if (headRunId === (to?.runId ?? null)) return []
      const checkpointId = checkpointAfter(thread.id, to?.runId)
      return [{ type: "head.moved", data: { from: headRunId, to, checkpointId } }]
    }
    case "files":
      return [{ type: "files.moved", data: { to: imported.to } }]
    case "run_start": {
      const { message } = imported
      const ordinal = thread.runCount + 1
      const runId = runIdFor(thread.id, ordinal)
      const asked = message
        ? ({ kind: "turn", message } as const)
        : ({ kind: "compaction", compaction: { strategy: "native" } } as const)
      return [
        { type: "run.queued", data: { runId, ordinal, ...asked } },
        { type: "run.started", data: { runId, parentRunId: headRunId } },
      ]
    }
    case "item":
      return addItems(activeRunOf(thread, imported.runId).run, [imported.body], imported.status)
    case "usage":
      return [{ type: "usage.recorded", data: { runId: imported.runId, ...imported.usage } }]
    case "run_end":
      return ended(thread, imported)
    case "run_counted":
      return [{ type: "run.imported", data: imported.counted }]
    case "session_read":
      return [{ type: "thread.imported", data: imported.summary }]
  }
}
