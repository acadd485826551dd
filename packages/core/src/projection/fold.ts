import type { KnownEvent } from "@heddle/contracts"
import { splitContent } from "./content.ts"
import { applyInMemory, emptyTables } from "./memory.ts"
import { project } from "./project.ts"
import type { ThreadRecords } from "./thread.ts"

/** A thread's records as they were after the last of these events, which start at its first. */
export const foldRecords = (events: ReadonlyArray<KnownEvent>): ThreadRecords => {
  const { thread, changes } = project(null, events)
  const tables = emptyTables()
  for (const change of changes) applyInMemory(tables, change)

  const contentAt = (sequence: number): string => {
    const event = events[sequence - 1]
    if (event === undefined) throw new Error(`Thread ${thread.id} has no event ${sequence}`)
    return JSON.stringify(splitContent(event).content)
  }
  const runs = [...tables.runs.values()]
  const unstartedText = new Map<string, string>()
  for (const run of runs) {
    const queued = events[run.queued_sequence - 1]
    if (run.started_at === null && queued?.type === "run.queued" && queued.data.message !== undefined) {
      unstartedText.set(run.id, queued.data.message.text)
    }
  }
  return {
    thread,
    runs,
    unstartedText,
    items: [...tables.items.values()].map((row) => ({
      ...row,
      added: contentAt(row.added_sequence),
      finished: row.finished_sequence === null ? null : contentAt(row.finished_sequence),
    })),
    providerThreads: [...tables.provider_threads.values()],
    transfers: [...tables.transfers.values()],
    requests: [...tables.requests.values()],
  }
}
