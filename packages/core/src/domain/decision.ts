import { type DomainEvent, type HeddleError, ThreadArchived, ThreadBusy } from "@heddle/contracts"
import * as Either from "effect/Either"
import { isPaused, type ThreadState } from "./thread.ts"

export type Events = ReadonlyArray<DomainEvent>

export type Decision = Either.Either<Events, HeddleError>

export const accept = (...events: Events): Decision => Either.right(events)

export const reject = (error: HeddleError): Decision => Either.left(error)

export const busy = (thread: ThreadState, field = "threadId"): ThreadBusy =>
  new ThreadBusy({
    threadId: thread.id,
    field,
    message: isPaused(thread)
      ? `Thread "${thread.id}" has a paused queue. Go on with queue.resume, or cancel its runs with run.interrupt.`
      : `Thread "${thread.id}" has a run that is active or queued. Wait for it with thread.wait, or stop it with run.interrupt.`,
  })

export const archived = (thread: ThreadState, field = "threadId"): ThreadArchived =>
  new ThreadArchived({
    threadId: thread.id,
    field,
    message: `Thread "${thread.id}" is archived. Send thread.unarchive first.`,
  })
