/** What the threads should hold, worked out with no code of Heddle's. */
export interface ExpectedRun {
  readonly threadId: string
  readonly ordinal: number
  readonly parent: ExpectedRun | null
  /** Null for a compaction. */
  readonly prompt: string | null
  readonly killed: boolean
}

export interface ExpectedThread {
  readonly id: string
  readonly base: ExpectedRun | null
  readonly runs: Array<ExpectedRun>
  head: ExpectedRun | null
  /** Where the head was before each rollback. */
  readonly undo: Array<ExpectedRun | null>
}

export const newThread = (id: string, base: ExpectedRun | null): ExpectedThread => ({
  id,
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

export const addRun = (thread: ExpectedThread, prompt: string | null, killed = false): void => {
  thread.head = { threadId: thread.id, ordinal: thread.runs.length + 1, parent: thread.head, prompt, killed }
  thread.runs.push(thread.head)
}

/** The ways in which a run may have got its history. Only a killed turn, which left no cursor, needs the log. */
export const allowedStrategies = ({ parent }: ExpectedRun): ReadonlyArray<string> => {
  const path = pathTo(parent)
  const withCursor = path.findLastIndex(({ killed }) => !killed)
  if (!path.slice(withCursor + 1).some(({ prompt }) => prompt !== null)) return ["native_fork"]
  return withCursor === -1 ? ["portable_context"] : ["delta_context"]
}
