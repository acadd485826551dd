import { type Output, RollbackConflict, type ShellRow } from "heddle/contracts"
import { useCallback, useState } from "react"
import { newId, useHeddle } from "../session/heddle.ts"
import { send } from "../session/useAction.ts"
import { type Queried, useQuery } from "../session/useQuery.ts"
import { isAtRest } from "../threads/status.tsx"

type Preview = Output<"checkpoint.preview">

export interface Rollback {
  readonly thread: ShellRow
  readonly checkpointId: string
  /** Its value is null until the preview of this very checkpoint is there. */
  readonly preview: Queried<Preview>
  readonly restoreFiles: boolean
  readonly setRestoreFiles: (restoreFiles: boolean) => void
  readonly resetGit: boolean
  readonly setResetGit: (resetGit: boolean) => void
  readonly force: boolean
  readonly setForce: (force: boolean) => void
  /** The thread is idle, and the user has seen what will happen to the files. */
  readonly ready: boolean
  readonly carryOut: () => Promise<void>
}

/** A rollback that is being considered: its preview, and what the user has chosen. */
export const useRollback = (thread: ShellRow, checkpointId: string): Rollback => {
  const heddle = useHeddle()
  const { id: threadId, headRunId, status } = thread
  const [resetGit, setResetGit] = useState(false)
  const of = `${checkpointId} ${headRunId} ${status} ${resetGit}`
  const load = useCallback(
    async (signal: AbortSignal) => ({
      ...(await heddle.checkpoint.preview({ threadId, checkpointId, ...(resetGit && { resetGit }) }, { signal })),
      of,
    }),
    [heddle, threadId, checkpointId, resetGit, of],
  )
  const queried = useQuery(load)
  const value = queried.error === null && queried.value?.of === of ? queried.value : null
  const [restoreFiles, setRestoreFiles] = useState(true)
  // Consent is to the conflicts of one preview, and lapses with it.
  const [forced, setForced] = useState<Preview | null>(null)
  const force = value !== null && forced === value

  const carryOut = async (): Promise<void> => {
    const command = { type: "checkpoint.rollback", commandId: newId(), threadId, checkpointId } as const
    try {
      const files = { ...(force && { forcePaths: value.conflicts }), ...(resetGit && { resetGit }) }
      await send(heddle, { ...command, restoreFiles, ...(restoreFiles && files) })
    } catch (failure) {
      if (!(failure instanceof RollbackConflict)) throw failure
      queried.retry()
      throw new Error("Files have changed since the preview, so nothing was rolled back.", { cause: failure })
    }
  }

  const filesAreSettled = value !== null && !queried.loading && (value.conflicts.length === 0 || force)
  return {
    thread,
    checkpointId,
    preview: { ...queried, value },
    restoreFiles,
    setRestoreFiles,
    resetGit,
    setResetGit,
    force,
    setForce: (wanted) => setForced(wanted ? value : null),
    ready: isAtRest(thread) && (!restoreFiles || filesAreSettled),
    carryOut,
  }
}
