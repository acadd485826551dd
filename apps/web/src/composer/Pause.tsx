import type { LiveThread } from "heddle/client"
import type { QueuePause } from "heddle/contracts"
import { Play } from "lucide-react"
import type { ReactNode } from "react"
import { Button } from "../controls/Button.tsx"
import { Failure } from "../controls/Failure.tsx"
import { newId, useHeddle, useLivePart } from "../session/heddle.ts"
import { send, useAction } from "../session/useAction.ts"

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" })

const CAUSES = new Map([
  ["rate_limit", "The queue is paused by a rate limit."],
  ["budget", "The queue is paused by the thread's budget."],
  ["login", "The queue is paused, since the provider has no login."],
])

const explain = ({ reason, resumesAt }: QueuePause): string =>
  (CAUSES.get(reason) ?? "The queue is paused.") +
  (resumesAt === undefined ? "" : ` It goes on at ${moment.format(Date.parse(resumesAt))}.`)

/** Says why the queued messages wait, and lets them go on. */
export const Pause = ({ threadId, store }: { readonly threadId: string; readonly store: LiveThread }): ReactNode => {
  const heddle = useHeddle()
  const why = useLivePart(store, ({ thread }) => (thread?.pause === undefined ? null : explain(thread.pause)))
  const { run, pending, error } = useAction()
  if (why === null) return null

  const resume = (): Promise<void> => run(() => send(heddle, { type: "queue.resume", commandId: newId(), threadId }))
  return (
    <>
      <div className="composer-pause" role="status">
        <span>{why}</span>
        <Button icon={Play} disabled={pending} onClick={resume}>
          Resume
        </Button>
      </div>
      <Failure error={error} />
    </>
  )
}
