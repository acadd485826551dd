/**
 * What Claude Code does when a model's safeguards stop a reply:
 *
 * 1. It keeps the blocks that were whole, and asks the same model once more.
 * 2. If that is stopped too, it withdraws the second reply and goes on with another model.
 * 3. If it has no other model, the turn fails, and it drops what led to the refusal from its history.
 */
import type { Report } from "../report.ts"
import { startedTool } from "./tools.ts"
import type { Progress, Step } from "./translate.ts"

/** An item, with the message of Claude Code's that gave it and the model's reply that it is part of. */
interface Written {
  readonly key: string
  readonly uuid: string
  readonly replyId: string | null
  readonly isCall: boolean
}

export interface Refusals {
  readonly written: ReadonlyArray<Written>
  /** The newest reply, and those that were stopped. */
  readonly replyId: string | null
  readonly stoppedIds: ReadonlyArray<string | null>
  /** The thread's model, if the session now uses another. */
  readonly changedFrom: string | null
  /** What no model would answer: the prompt, or the results of later calls. */
  readonly unanswered: "prompt" | "results" | null
}

export const NO_REFUSALS: Refusals = {
  written: [],
  replyId: null,
  stoppedIds: [],
  changedFrom: null,
  unanswered: null,
}

export const withRefusals = (progress: Progress, changes: Partial<Refusals>): Progress => ({
  ...progress,
  refusals: { ...progress.refusals, ...changes },
})

/** Notes the items that a message of the model's has come to. */
export const noteWritten = ([progress, reports]: Step, uuid: string): Step => {
  const { written, replyId } = progress.refusals
  const added = reports.flatMap((report) =>
    "item" in report && report.item.type !== "notice"
      ? { key: report.key, uuid, replyId, isCall: progress.calls.some(({ id }) => id === report.key) }
      : [],
  )
  return [withRefusals(progress, { written: [...written, ...added] }), reports]
}

const withdraw = (progress: Progress, taken: ReadonlyArray<Written>): Step => {
  const open = progress.calls.filter(({ id }) => taken.some(({ key }) => key === id))
  const ended = open.flatMap((call): ReadonlyArray<Report> => {
    const item = startedTool(call, progress.place)
    return item === null ? [] : [{ type: "finish", key: call.id, item, status: "interrupted" }]
  })
  const written = progress.refusals.written.filter((entry) => !taken.includes(entry))
  return [
    withRefusals({ ...progress, calls: progress.calls.filter((call) => !open.includes(call)) }, { written }),
    [...ended, ...taken.map(({ key }): Report => ({ type: "withdraw", key }))],
  ]
}

export const withdrawMessages = (progress: Progress, uuids: ReadonlyArray<string>): Step =>
  withdraw(
    progress,
    progress.refusals.written.filter(({ uuid }) => uuids.includes(uuid)),
  )

/** The newest reply was stopped. A block that was still streaming is in no history. */
export const stopReply = (progress: Progress): Step => {
  const { streaming, refusals } = progress
  const stopped = withRefusals(
    { ...progress, streaming: null },
    { stoppedIds: [...refusals.stoppedIds, refusals.replyId] },
  )
  if (streaming === null) return [stopped, []]
  const { key, type, text } = streaming
  return [stopped, [{ type: "finish", key, item: { type, text }, status: "withdrawn" }]]
}

/** Withdraws the replies that were stopped and the calls whose results they answered, or every later message would fail too. */
export const withdrawUnanswered = (progress: Progress): Step => {
  const { written, stoppedIds } = progress.refusals
  const at = written.findLastIndex(({ replyId }) => !stoppedIds.includes(replyId))
  const taken = written.filter(
    ({ replyId, isCall }, index) => index > at || (isCall && replyId === written[at]?.replyId),
  )
  return withdraw(withRefusals(progress, { unanswered: at < 0 ? "prompt" : "results" }), taken)
}
