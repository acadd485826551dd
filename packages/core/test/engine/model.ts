import { checkpointIdFor, runIdFor } from "@heddle/contracts"

interface Row {
  readonly label: string
  /** Null for a fork marker. */
  readonly owner: string | null
}

/** A whole conversation, copied at each step. It shares no idea with the engine's tree of runs. */
export interface Conversation {
  readonly rows: ReadonlyArray<Row>
  readonly runIds: ReadonlyArray<string>
  /** How many messages the model holds. */
  readonly held: number
  /** The thread that made the last run. */
  readonly lastWriter: string | null
}

export interface ModelThread {
  readonly id: string
  readonly isFork: boolean
  now: Conversation
  runCount: number
  /** Everywhere that it can roll back to or be forked at, by checkpoint id. */
  readonly checkpoints: Map<string, Conversation>
}

export const rootThread = (id: string): ModelThread => {
  const now = { rows: [], runIds: [], held: 0, lastWriter: null }
  return { id, isFork: false, now, runCount: 0, checkpoints: new Map([[checkpointIdFor(id, 0), now]]) }
}

export const forkOf = (source: ModelThread, id: string, base: Conversation): ModelThread => {
  const leadsToBase = ({ runIds }: Conversation): boolean => runIds.every((runId) => base.runIds.includes(runId))
  const inherited = [...source.checkpoints].filter(([, conversation]) => leadsToBase(conversation))
  return {
    id,
    isFork: true,
    now: base,
    runCount: 0,
    checkpoints: new Map([...inherited, [checkpointIdFor(id, 0), base]]),
  }
}

const rowsOf = ({ id, isFork, now }: ModelThread): ReadonlyArray<Row> =>
  isFork && now.lastWriter !== id ? [...now.rows, { label: `fork to ${id}`, owner: null }] : now.rows

const addRun = (thread: ModelThread, labels: ReadonlyArray<string>, held: number): void => {
  thread.runCount += 1
  thread.now = {
    rows: [...rowsOf(thread), ...labels.map((label) => ({ label, owner: thread.id }))],
    runIds: [...thread.now.runIds, runIdFor(thread.id, thread.runCount)],
    held,
    lastWriter: thread.id,
  }
  thread.checkpoints.set(checkpointIdFor(thread.id, thread.runCount), thread.now)
}

const earlier = ({ now }: ModelThread): string => `${now.held} earlier message${now.held === 1 ? "" : "s"}`

export const addTurn = (thread: ModelThread, text: string): void =>
  addRun(thread, [text, `${text}\n\n(echo was given ${earlier(thread)})`], thread.now.held + 2)

export const addCompaction = (thread: ModelThread): void => addRun(thread, [`A summary of ${earlier(thread)}.`], 1)

export const expectedView = (thread: ModelThread) =>
  rowsOf(thread).map(({ label, owner }, position) => {
    const visibility = owner === thread.id ? "local" : "inherited"
    return { position, label, visibility: owner === null ? "synthetic" : visibility }
  })

export const expectedStatuses = ({ id, now, runCount }: ModelThread): ReadonlyArray<string> =>
  Array.from({ length: runCount }, (_, index) =>
    now.runIds.includes(runIdFor(id, index + 1)) ? "completed" : "rolled_back",
  )
