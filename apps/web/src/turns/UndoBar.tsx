import type { LiveThread } from "heddle/client"
import { RollbackConflict, type ShellRow } from "heddle/contracts"
import { History, Undo2, X } from "lucide-react"
import { type ReactNode, useCallback, useState } from "react"
import { Button, IconButton } from "../controls/Button.tsx"
import { Dialog } from "../controls/Dialog.tsx"
import { Failure } from "../controls/Failure.tsx"
import { onFirstClick } from "../controls/firstClick.ts"
import { counted } from "../format/counted.ts"
import { newId, useHeddle, useLivePart } from "../session/heddle.ts"
import { send, useAction } from "../session/useAction.ts"
import { useQuery } from "../session/useQuery.ts"
import { isAtRest } from "../threads/status.tsx"
import { type PastRollback, readLastRollback } from "./lastRollback.ts"
import { checkpointAfter } from "./points.ts"
import { RollbackForm } from "./RollbackForm.tsx"
import "./turns.css"

interface OfferProps {
  readonly thread: ShellRow
  readonly rollback: PastRollback
  /** The log has moved on, and is being read again. */
  readonly stale: boolean
}

const Offer = ({ thread, rollback: { fromRunId, movedFiles, saved }, stale }: OfferProps): ReactNode => {
  const heddle = useHeddle()
  const { run, pending, error } = useAction()
  const [stage, setStage] = useState<"offered" | "conflict" | "dismissed">("offered")
  const [broughtBack, setBroughtBack] = useState(false)
  const threadId = thread.id

  const undo = async (): Promise<void> => {
    const target = { threadId, checkpointId: checkpointAfter(thread, fromRunId) }
    try {
      await send(heddle, { type: "checkpoint.rollback", commandId: newId(), ...target, restoreFiles: movedFiles })
    } catch (failure) {
      if (!(failure instanceof RollbackConflict)) throw failure
      setStage("conflict")
    }
  }
  const bringBack = async (savedId: number): Promise<void> => {
    await send(heddle, { type: "files.restore", commandId: newId(), threadId, savedId })
    setBroughtBack(true)
  }
  const close = (): void => setStage("offered")

  if (stage === "dismissed") return null
  return (
    <div className="turns-undo">
      <div role="status">
        <History size={15} aria-hidden />
        <span>{movedFiles ? "Rolled back the conversation and its files." : "Rolled back the conversation."}</span>
        {saved && !broughtBack && (
          <Button
            kind="quiet"
            title={saved.paths.join("\n")}
            disabled={pending}
            onClick={() => run(() => bringBack(saved.id))}
          >
            Bring back {counted(saved.paths.length, "overwritten file")}
          </Button>
        )}
        <Button icon={Undo2} disabled={pending || stale} onClick={onFirstClick(() => run(undo))}>
          Undo
        </Button>
        <IconButton icon={X} label="Dismiss" onClick={() => setStage("dismissed")} />
      </div>
      <Failure error={error} />
      {stage === "conflict" && (
        <Dialog title="Undo the rollback" onClose={close}>
          <div className="stack turns-dialog">
            <RollbackForm thread={thread} toRunId={fromRunId} verb="Undo" onDone={close} onCancel={close} />
          </div>
        </Dialog>
      )}
    </div>
  )
}

const WhileIdle = ({ thread }: { readonly thread: ShellRow }): ReactNode => {
  const heddle = useHeddle()
  const { id, sequence } = thread
  const { value, error, loading, retry } = useQuery(
    useCallback((signal) => readLastRollback(heddle, id, sequence, signal), [heddle, id, sequence]),
  )
  if (error !== null) return <Failure error={error} onRetry={retry} />
  return value && <Offer key={value.sequence} thread={thread} rollback={value} stale={loading} />
}

/** Offers to undo a rollback until the next turn. It goes by the log, so it knows of those made elsewhere too. */
export const UndoBar = ({ threadId, store }: { readonly threadId: string; readonly store: LiveThread }): ReactNode => {
  const thread = useLivePart(store, (state) => state.thread)
  return thread && isAtRest(thread) && !thread.archived && <WhileIdle key={threadId} thread={thread} />
}
