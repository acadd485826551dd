import type { LeftAlone } from "heddle/contracts"
import { FileDiff, TriangleAlert } from "lucide-react"
import { type ReactNode, useState } from "react"
import { Badge, type Tone } from "../controls/Badge.tsx"
import { Button } from "../controls/Button.tsx"
import { Failure } from "../controls/Failure.tsx"
import { counted } from "../format/counted.ts"
import { isAtRest } from "../threads/status.tsx"
import { RollbackDiff } from "./RollbackDiff.tsx"
import type { Rollback } from "./useRollback.ts"

const MOST_LISTED = 200

const EFFECTS = new Map<string, readonly [string, Tone]>([
  ["added", ["comes back", "good"]],
  ["modified", ["changes", "neutral"]],
  ["deleted", ["is removed", "bad"]],
])

const Conflicts = ({ rollback, paths }: { readonly rollback: Rollback; readonly paths: ReadonlyArray<string> }) => (
  <div className="turns-conflicts">
    <strong>
      <TriangleAlert size={15} aria-hidden /> {counted(paths.length, "file")} may hold someone else's work
    </strong>
    <ul aria-label="Conflicts">
      {paths.slice(0, MOST_LISTED).map((path) => (
        <li key={path}>
          <code>{path}</code>
        </li>
      ))}
    </ul>
    <p>{rollback.preview.value?.reason}</p>
    <label className="turns-check">
      <input type="checkbox" checked={rollback.force} onChange={(event) => rollback.setForce(event.target.checked)} />
      Overwrite anyway. Heddle saves a copy first.
    </label>
  </div>
)

const LeftAloneList = ({ left }: { readonly left: ReadonlyArray<LeftAlone> }): ReactNode => (
  <div className="turns-files">
    <header>These stay as they are</header>
    <ul aria-label="Left alone">
      {left.slice(0, MOST_LISTED).map(({ kind, detail }) => (
        <li key={`${kind} ${detail}`}>
          <code>{detail}</code> <Badge tone="neutral">{kind.replace("_", " ")}</Badge>
        </li>
      ))}
    </ul>
  </div>
)

/** It stays while it is ticked, since the commits are then no longer among what is left alone. */
const ResetGit = ({ rollback: { resetGit, setResetGit, preview } }: { readonly rollback: Rollback }): ReactNode =>
  (resetGit || preview.value?.leftAlone.some(({ kind }) => ["commit", "branch", "staged"].includes(kind))) && (
    <label className="turns-check">
      <input type="checkbox" checked={resetGit} onChange={(event) => setResetGit(event.target.checked)} />
      Move the git branch back too
    </label>
  )

const Preview = ({ rollback }: { readonly rollback: Rollback }): ReactNode => {
  const [showsDiff, setShowsDiff] = useState(false)
  const { value, error, retry } = rollback.preview
  if (error !== null) return <Failure error={error} onRetry={retry} />
  if (value === null) return <p className="muted">Looking at the files…</p>
  const { files, conflicts, leftAlone } = value
  return (
    <>
      {files.length === 0 ? (
        <p className="muted">No file changes.</p>
      ) : (
        <div className="turns-files">
          <header>
            {counted(files.length, "file")} will change
            <Button kind="quiet" icon={FileDiff} aria-expanded={showsDiff} onClick={() => setShowsDiff(!showsDiff)}>
              {showsDiff ? "Hide the diff" : "Show the diff"}
            </Button>
          </header>
          <ul aria-label="Files that change">
            {files.slice(0, MOST_LISTED).map(({ path, kind }) => {
              const [effect, tone] = EFFECTS.get(kind) ?? [kind, "neutral"]
              return (
                <li key={path}>
                  <code>{path}</code> <Badge tone={tone}>{effect}</Badge>
                </li>
              )
            })}
            {files.length > MOST_LISTED && (
              <li className="muted">and {counted(files.length - MOST_LISTED, "other")}</li>
            )}
          </ul>
        </div>
      )}
      {showsDiff && files.length > 0 && (
        <RollbackDiff thread={rollback.thread} to={rollback.checkpointId} files={files} />
      )}
      {leftAlone.length > 0 && <LeftAloneList left={leftAlone} />}
      {conflicts.length > 0 && <Conflicts rollback={rollback} paths={conflicts} />}
    </>
  )
}

/** What a rollback will do to the folder, and the choices about that. */
export const RollbackFiles = ({ rollback }: { readonly rollback: Rollback }): ReactNode =>
  !isAtRest(rollback.thread) ? (
    <p className="turns-conflicts">The thread is at work. Stop it or let it finish, and then it can roll back.</p>
  ) : (
    <>
      {rollback.restoreFiles && <Preview rollback={rollback} />}
      {rollback.restoreFiles && <ResetGit rollback={rollback} />}
      <label className="turns-check">
        <input
          type="checkbox"
          checked={!rollback.restoreFiles}
          onChange={(event) => rollback.setRestoreFiles(!event.target.checked)}
        />
        Conversation only: leave the files as they are
      </label>
    </>
  )
