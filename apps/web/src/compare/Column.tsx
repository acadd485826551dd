import { liveThread } from "heddle/client"
import type { ShellRow } from "heddle/contracts"
import { type ReactNode, useMemo } from "react"
import { Button } from "../controls/Button.tsx"
import { Failure } from "../controls/Failure.tsx"
import { counted } from "../format/counted.ts"
import { modelNameOf, titleOf } from "../format/names.ts"
import { Markdown } from "../markdown/Markdown.tsx"
import { useHeddle, useLive } from "../session/heddle.ts"
import { useAction } from "../session/useAction.ts"
import { hrefOf } from "../shell/route.ts"
import { ThreadBadge } from "../threads/status.tsx"
import { Changes } from "./Changes.tsx"
import { Figures } from "./Figures.tsx"
import { MergeButton } from "./MergeButton.tsx"
import { effortOf, lastExchange, partingOrdinal } from "./since.ts"

const RUNS_PER_CLICK = 1000

interface ColumnProps {
  readonly threadId: string
  readonly compared: ReadonlyArray<ShellRow>
  readonly family: ReadonlyArray<ShellRow>
}

const Answer = ({ prompt, reply }: ReturnType<typeof lastExchange>): ReactNode => (
  <div className="compare-part">
    <h3>Answer</h3>
    {prompt && <blockquote>{prompt}</blockquote>}
    {reply === null && <p className="muted">No answer yet.</p>}
    {reply?.type === "error" && <Failure error={{ message: reply.text }} />}
    {reply?.type === "assistant_message" && (
      <div className="compare-answer">
        <Markdown text={reply.text} />
      </div>
    )}
  </div>
)

export const Column = ({ threadId, compared, family }: ColumnProps): ReactNode => {
  const heddle = useHeddle()
  const store = useMemo(() => liveThread(heddle, threadId), [heddle, threadId])
  const { thread, error, items, runs } = useLive(store)
  const counting = useAction()
  if (thread === null || error !== null) {
    return (
      <article className="compare-column">
        <div className="placeholder">{error ? <Failure error={error} onRetry={store.retry} /> : "Loading…"}</div>
      </article>
    )
  }

  const after = partingOrdinal(thread, compared)
  const uncounted = Math.max(0, (runs[0]?.ordinal ?? 1) - 1 - after)
  const parent = family.find(({ id }) => id === thread.lineage.parentThreadId)
  const start = thread.forkedFrom === null ? "its start" : "it was forked"
  return (
    <article className="compare-column" aria-label={titleOf(thread)}>
      <header>
        <h2>
          <a className="truncated" href={hrefOf({ view: "conversation", threadId })}>
            {titleOf(thread)}
          </a>
          <ThreadBadge thread={thread} />
        </h2>
        {parent && <MergeButton fork={thread} parent={parent} />}
        <p className="muted">
          {modelNameOf(thread.modelSelection)} · since {after === 0 ? start : `turn ${after}`}
        </p>
      </header>
      <div className="compare-part">
        <Figures {...effortOf(runs.filter(({ ordinal }) => ordinal > after))} />
        {uncounted > 0 && (
          <Button
            kind="quiet"
            disabled={counting.pending}
            onClick={() => counting.run(() => store.loadOlderRuns(Math.min(uncounted, RUNS_PER_CLICK)))}
          >
            Leaves out {counted(uncounted, "earlier turn")}. Count more
          </Button>
        )}
        <Failure error={counting.error} />
      </div>
      <Answer {...lastExchange(items, threadId, after)} />
      <Changes thread={thread} after={after} />
    </article>
  )
}
