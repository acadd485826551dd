/** What the threads should hold, worked out with no code of Heddle's. */
export interface ExpectedRun {
  readonly threadId: string
  readonly ordinal: number
  readonly parent: ExpectedRun | null
  /** Null for a compaction. */
  readonly prompt: string | null
  readonly killed: boolean
  readonly instanceId: string
  /** It ran on an instance of the built-in agent. */
  readonly readsLog: boolean
  /** A compaction that Heddle had the provider write. It replaces the history on every provider. */
  readonly local: boolean
  /** How often the instance's session files had been damaged by then. */
  readonly damages: number
  /** The first run that went on from this one on the same instance. */
  next?: ExpectedRun
  /** It began a new native session, from the log. */
  reseeded?: boolean
  /** A compaction of a history that the agent found too short. It may have left no cursor. */
  declined?: boolean
}

export interface ExpectedThread {
  readonly id: string
  readonly base: ExpectedRun | null
  readonly runs: Array<ExpectedRun>
  head: ExpectedRun | null
  instanceId: string
  /** Where the head was before each rollback. */
  readonly undo: Array<ExpectedRun | null>
}

export const newThread = (id: string, base: ExpectedRun | null, instanceId: string): ExpectedThread => ({
  id,
  instanceId,
  base,
  head: base,
  runs: [],
  undo: [],
})

export const pathTo = (run: ExpectedRun | null): ReadonlyArray<ExpectedRun> =>
  run === null ? [] : [...pathTo(run.parent), run]

export const promptsTo = (run: ExpectedRun | null): ReadonlyArray<string> =>
  pathTo(run).flatMap(({ prompt }) => prompt ?? [])

/** The runs that a thread can fork at or roll back to. */
export const reachable = (thread: ExpectedThread): ReadonlyArray<ExpectedRun> => [
  ...pathTo(thread.base),
  ...thread.runs,
]

export const addRun = (
  thread: ExpectedThread,
  run: Pick<ExpectedRun, "prompt" | "damages" | "readsLog"> & Partial<Pick<ExpectedRun, "killed" | "local">>,
): ExpectedRun => {
  const { id: threadId, instanceId, head: parent } = thread
  thread.head = { threadId, ordinal: thread.runs.length + 1, parent, instanceId, killed: false, local: false, ...run }
  thread.runs.push(thread.head)
  const { anchor } = anchorOf(thread.head)
  if (anchor !== undefined) anchor.next ??= thread.head
  return thread.head
}

/** The newest earlier run whose native session this one can go on from, and the runs that the session missed. */
export const anchorOf = (run: ExpectedRun) => {
  const path = pathTo(run.parent)
  const at = path.findLastIndex(({ instanceId, killed, local }) => instanceId === run.instanceId && !killed && !local)
  const missed = path.slice(at + 1)
  const anchor = missed.some(({ local, killed }) => local && !killed) ? undefined : path[at]
  return { anchor, missed, damaged: anchor !== undefined && anchor.damages !== run.damages }
}

/** How a run may have got its history, with `none` for a session that simply went on. */
export const allowedStrategies = (
  run: ExpectedRun,
  { fork, forkAtTip }: { readonly fork: boolean; readonly forkAtTip?: boolean },
): ReadonlyArray<string> => {
  const native = ["none", "native_fork"]
  if (run.parent === null) return ["none"]
  if (run.readsLog) return run.parent.instanceId === run.instanceId ? native : ["portable_context"]

  const { anchor, missed, damaged } = anchorOf(run)
  if (anchor === undefined) return ["portable_context"]
  if (anchor.declined) return [...native, "delta_context", "portable_context"]
  const best = missed.some(({ prompt }) => prompt !== null) ? ["delta_context"] : native
  const opensAtTip = anchor.next === run && (forkAtTip || anchor.threadId === run.threadId)
  return damaged || (!fork && !opensAtTip) ? [...best, "portable_context"] : best
}
