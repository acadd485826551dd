/** The id of a thread's nth run. Ordinals start at 1. */
export const runIdFor = (threadId: string, ordinal: number): string => `${threadId}:run:${ordinal}`

/** The checkpoint taken when a thread's nth run ended. Ordinal 0 is the thread's start. */
export const checkpointIdFor = (threadId: string, ordinal: number): string => `${threadId}:checkpoint:${ordinal}`

/** The scope that holds all of a thread's checkpoints. */
export const scopeIdFor = (threadId: string): string => `${threadId}:scope`

/** The id of a run's nth item. Indexes start at 0. */
export const itemIdFor = (runId: string, index: number): string => `${runId}:item:${index}`

export interface ThreadOrdinal {
  readonly threadId: string
  readonly ordinal: number
}

const parser =
  (pattern: RegExp) =>
  (id: string): ThreadOrdinal | null => {
    const [, threadId, ordinal] = pattern.exec(id) ?? []
    return threadId === undefined ? null : { threadId, ordinal: Number(ordinal) }
  }

/** The inverse of `runIdFor`, or null for a string that it cannot have made. */
export const parseRunId = parser(/^(.+):run:([1-9]\d{0,14})$/s)

/** The inverse of `checkpointIdFor`, or null for a string that it cannot have made. */
export const parseCheckpointId = parser(/^(.+):checkpoint:(0|[1-9]\d{0,14})$/s)
