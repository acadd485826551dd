import type { Command, EventOf, KnownEvent } from "@heddle/contracts"
import { followFiles } from "./files.ts"
import { checkBudget, followLimits } from "./limits.ts"
import { followRun } from "./runs.ts"
import { ensure, ensureSame, type Model, type Point, pointNamed, type Sent, START, type Thread } from "./state.ts"
import { wordsAt } from "./view.ts"

const tipOf = (point: Point): string | null => point.runs.at(-1)?.id ?? null

const baseOf = (model: Model, { command, sourceStood }: Sent, claimed: string | null): Point => {
  if (command.type !== "thread.fork") return START
  const source = model.threads.get(command.sourceThreadId)
  ensure(source && !source.deleted, "1: a fork has a living source", command)
  const at = command.sourcePoint ?? { type: "latest_stable" }
  ensure(at.type !== "before_run", "1: the model knows the point of each fork that is drawn", command)
  // The source may have moved between the sending and the commit, and any of those places is right.
  const allowed =
    at.type === "latest_stable"
      ? source.stood.slice(Math.max(0, sourceStood - 1))
      : [pointNamed(model, source, at.type === "checkpoint" ? at.checkpointId : at.runId)]
  const base = allowed.find((point) => point !== null && tipOf(point) === claimed)
  ensure(base, "1: a fork starts where it was asked to", { command, claimed })
  // Its files are those of the run, even where the source had since rolled back the conversation alone.
  return base.runs.at(-1)?.end ?? START
}

const create = (model: Model, id: string, { data }: EventOf<"thread.created">, sent: Sent): void => {
  const base = baseOf(model, sent, data.base?.runId ?? null)
  const place = { base, now: base, stood: [base], folder: data.settings.worktreePath ?? "" }
  const idle = { runs: [], queue: [], active: null, restore: null, archived: false, deleted: false }
  const limits = { lastRun: null, pause: null, budgetUsd: data.settings.budgetUsd, picoUsd: 0 }
  model.threads.set(id, { id, parentId: data.forkedFrom?.threadId ?? null, sequence: 0, ...place, ...idle, ...limits })
}

const followThread = (model: Model, thread: Thread, event: KnownEvent, command: Command | undefined): void => {
  if (event.type === "thread.updated") thread.folder = event.data.settings.worktreePath ?? thread.folder
  if (event.type === "thread.unarchived") thread.archived = false
  if (event.type === "thread.archived" || event.type === "thread.deleted") {
    ensure(thread.active === null && thread.queue.length === 0, "4: a busy thread is not put away", event)
    thread[event.type === "thread.deleted" ? "deleted" : "archived"] = true
  }
  if (event.type === "thread.imported" && command?.type === "thread.import") {
    ensureSame("1: an import holds its session", thread.id, wordsAt(thread.now), model.sessions.get(command.path))
  }
  if (event.type === "head.moved") {
    const target = command?.type === "checkpoint.rollback" ? pointNamed(model, thread, command.checkpointId) : null
    ensure(target && thread.active === null, "1: only a valid rollback moves the head", event)
    thread.now = { ...thread.now, runs: target.runs }
    thread.stood.push(thread.now)
  }
}

/** These leave a command free to be sent again. */
const isTentative = ({ type }: KnownEvent): boolean => type === "restore.started"

/** Takes in what one commit added to one thread. The log says when things happened; the commands say what. */
export const follow = (model: Model, events: ReadonlyArray<KnownEvent>): void => {
  const applied: Array<Sent> = []
  for (const event of events) {
    const sent = model.sent.get(event.commandId ?? "")
    if (event.commandId !== undefined) {
      ensure(sent && !sent.applied && sent.receipt === null, "2: a command applies once, before its answer", event)
      ensure(sent.unanswered > 0, "2: a refused command has no effect", event)
      if (!isTentative(event)) applied.push(sent)
    }
    if (event.type === "thread.created" && sent !== undefined) create(model, event.threadId, event, sent)
    const thread = model.threads.get(event.threadId)
    ensure(thread && !thread.deleted && event.sequence === ++thread.sequence, "3: a log has no gap", event)
    followThread(model, thread, event, sent?.command)
    followFiles(model, thread, event, sent?.command)
    followRun(thread, event, sent?.command)
    followLimits(thread, event, sent?.command)
    if (event === events.at(-1)) checkBudget(thread)
  }
  for (const sent of applied) sent.applied = true
}
