import type { EventOf, KnownEvent, Receipt, StorageFailed, ThreadFrame } from "@heddle/contracts"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import type { Events } from "../domain/decision.ts"
import type { ThreadState } from "../domain/thread.ts"
import { projectEvents, threadChange } from "../projection/project.ts"
import type { Change, RunRow } from "../projection/tables.ts"
import type { Blob } from "../store/log/blobs.ts"
import type { StoredReceipt } from "../store/log/events.ts"
import type { Write } from "../store/log/groupCommit.ts"
import type { PartialText } from "../store/log/partials.ts"
import { isMark, type Mark } from "../store/log/staging.ts"

const EVENT_VERSION = 1

export interface Commit {
  readonly type: "commit"
  readonly before: ThreadState | null
  /** The state after the events. */
  readonly thread: ThreadState
  readonly events: ReadonlyArray<KnownEvent>
}

export interface Committed extends Commit {
  readonly receipt: Receipt
}

/** News that is never stored. */
export type Transient = Extract<ThreadFrame, { readonly type: "delta" | "status" }>

export type Status = Extract<Transient, { readonly type: "status" }>

export type Listener<A> = (news: A) => void

/** What is stored along with a step's events. */
export interface Enclosures {
  readonly blobs?: ReadonlyArray<Blob> | undefined
  readonly commandId?: string
  /** Set on the step that answers the command. It stores the receipt. */
  readonly fingerprint?: string
  /** Called at once if the events could not be stored. For a caller that does not wait for them. */
  readonly onLost?: (failure: Exit.Failure<void, StorageFailed>) => void
  /** Set on the steps that end a draft. */
  readonly staging?: "last"
}

/** What an owner shares with the others. */
export interface Surroundings {
  /** What has streamed into each open item. */
  readonly liveText: Map<string, string>
  readonly wantsWrite: (owner: Owner) => void
  readonly published: Listener<Commit>
  readonly isIdle: (owner: Owner) => void
}

/** The steps that go into one write. */
interface Batch {
  /** The state before its first event. */
  from: ThreadState | null
  staging: Write["staging"]
  readonly events: Array<KnownEvent>
  readonly changes: Array<Change>
  readonly receipts: Array<StoredReceipt>
  readonly blobs: Array<Blob>
  readonly partials: Array<PartialText>
  /** To be published once the batch is durable, in this order. */
  readonly news: Array<Commit | Transient>
  readonly onLost: Set<NonNullable<Enclosures["onLost"]>>
  readonly stored: Deferred.Deferred<void, StorageFailed>
}

const endsStatus = ({ type }: KnownEvent): boolean =>
  type === "item.added" || type === "item.finished" || type === "run.ended" || type === "thread.deleted"

const receiptOf = (thread: ThreadState, events: Events): Receipt => {
  const runId = events.find((event) => event.type === "run.queued")?.data.runId
  return { threadId: thread.id, sequence: thread.sequence, ...(runId === undefined ? {} : { runId }) }
}

/** Gives a step's events their place in the thread's stream. */
export const stamped = (
  threadId: string,
  before: ThreadState | null,
  decided: Events,
  at: string,
  commandId: string | undefined,
): ReadonlyArray<KnownEvent> =>
  decided.map((event, index) => {
    const envelope = { threadId, sequence: (before?.sequence ?? 0) + index + 1, version: EVENT_VERSION, at }
    return commandId === undefined ? Object.assign(envelope, event) : Object.assign(envelope, { commandId }, event)
  })

/**
 * One thread in memory: its state, what of that is on its way to the disk, and who listens to it.
 *
 *     advance ─▶ next ─▶ writing ─▶ durable ─▶ listeners
 *
 * 1. The state advances at once, and so may be ahead of the store. `stored` waits until it is not.
 * 2. At most one batch is being written, so the log never gets an event without those before it.
 * 3. Nothing is published before it is durable, and a delta never passes an event.
 * 4. If a write fails, or may have, all that came after it is dropped too, and the state is loaded again.
 * 5. The state is kept only while the owner is held or has something to write. Then the store is the truth again.
 */
export class Owner {
  readonly id: string
  /** Undefined until it is loaded. Null if there is no such thread. */
  state: ThreadState | null | undefined
  /** The state as of the newest commit, if this owner has made one. */
  published: ThreadState | undefined
  /** What the active run last said that it was doing, until it next gives output. */
  status: Status | undefined
  /** The rows of the runs that this owner has queued and that have not ended. */
  readonly runs = new Map<string, RunRow>()
  /** The event that queued the newest run. */
  lastQueued: (KnownEvent & EventOf<"run.queued">) | undefined
  readonly #listeners = new Set<Listener<Commit | Transient>>()
  readonly #around: Surroundings
  #holders = 0
  #next: Batch | undefined
  #writing: Batch | undefined

  constructor(id: string, around: Surroundings) {
    this.id = id
    this.#around = around
  }

  /** Keeps the state in memory, until the function that it gives is called. */
  hold(): () => void {
    this.#holders += 1
    return () => {
      this.#holders -= 1
      this.#dropIfIdle()
    }
  }

  /** Gives the function that stops it. Listeners are called synchronously, so they must only take note. */
  listen(listener: Listener<Commit | Transient>): () => void {
    this.#listeners.add(listener)
    return () => {
      this.#listeners.delete(listener)
      this.#dropIfIdle()
    }
  }

  /** How many events have not been taken for a write yet. */
  get backlog(): number {
    return this.#next?.events.length ?? 0
  }

  /** Completes once all that the state holds now is durable. */
  get stored(): Effect.Effect<void, StorageFailed> {
    const batch = this.#next ?? this.#writing
    return batch === undefined ? Effect.void : Deferred.await(batch.stored)
  }

  /** Applies the events of one step to the state, which is `before`, and sends them on their way to the disk. */
  advance(before: ThreadState | null, decided: Events, at: string, enclosures: Enclosures): Committed {
    const events = stamped(this.id, before, decided, at, enclosures.commandId)
    const { thread, changes } = projectEvents(before, events)
    const committed: Committed = { type: "commit", before, thread, events, receipt: receiptOf(thread, events) }
    this.accept(committed, changes, enclosures)
    return committed
  }

  /** The same for steps that have been projected already. */
  accept(committed: Committed, changes: ReadonlyArray<Change>, enclosures: Enclosures): void {
    const { before, thread, events } = committed
    const { blobs = [], commandId, fingerprint, onLost, staging } = enclosures
    if (commandId !== undefined && fingerprint !== undefined) {
      this.#batch().receipts.push({ commandId, fingerprint, receipt: committed.receipt })
    }
    if (events.length === 0) return

    const batch = this.#batch()
    if (batch.events.length === 0) batch.from = before
    batch.staging ??= staging
    for (const event of events) batch.events.push(event)
    for (const change of changes) batch.changes.push(change)
    batch.blobs.push(...blobs)
    batch.news.push(committed)
    if (onLost !== undefined) batch.onLost.add(onLost)
    this.#remember(thread, events, changes)
  }

  /** Writes part of a draft past the mark, where no reader looks. The state stays as it is, and nothing is published. */
  writeAhead(
    mark: Mark,
    events: ReadonlyArray<KnownEvent>,
    changes: ReadonlyArray<Change>,
    blobs: ReadonlyArray<Blob>,
  ): void {
    const batch = this.#batch()
    batch.staging = mark
    batch.events.push(...events)
    batch.changes.push(...changes)
    batch.blobs.push(...blobs)
  }

  /** Streamed text, which is kept outside the log for a recovery. */
  savePartials(partials: ReadonlyArray<PartialText>): void {
    this.#batch().partials.push(...partials)
  }

  /** Gives the offset at which the text was added. */
  addText(itemId: string, text: string): number {
    const before = this.#around.liveText.get(itemId) ?? ""
    this.#around.liveText.set(itemId, before + text)
    this.announce({ type: "delta", itemId, offset: before.length, text })
    return before.length
  }

  announce(news: Transient): void {
    const ahead = this.#next?.news.length ? this.#next : this.#writing
    if (ahead?.news.length) ahead.news.push(news)
    else this.#publish(news)
  }

  /** For the writer, which must then call `settle`. */
  takeWrite(): Write | undefined {
    const batch = this.#next
    if (batch === undefined || this.#writing !== undefined) return undefined
    this.#writing = batch
    this.#next = undefined
    const { events, changes, receipts, blobs, partials, staging } = batch
    // Only an event fences a stale writer, so without one the thread's row is not written.
    if (events.length > 0 && !isMark(staging) && this.state) changes.push(threadChange(batch.from, this.state))
    return { threadId: this.id, events, changes, receipts, blobs, partials, staging }
  }

  settle(outcome: Exit.Exit<void, StorageFailed>): void {
    const batch = this.#writing
    if (batch === undefined) return
    if (Exit.isSuccess(outcome)) {
      // A listener may add news meanwhile, which then joins the end of this list.
      const published = Either.try(() => {
        for (const news of batch.news) this.#publish(news)
      })
      this.#writing = undefined
      if (this.#next !== undefined) this.#around.wantsWrite(this)
      // A listener's fault is that of whoever waits, and must not stop the writer.
      Deferred.unsafeDone(batch.stored, Either.isLeft(published) ? Effect.die(published.left) : outcome)
    } else this.#lose(this.#next === undefined ? [batch] : [batch, this.#next], outcome)
    this.#dropIfIdle()
  }

  /** The thread's run will end in another process. */
  abandon({ active }: ThreadState): void {
    this.status = undefined
    for (const { itemId } of active?.openItems ?? []) this.#around.liveText.delete(itemId)
  }

  #batch(): Batch {
    if (this.#next !== undefined) return this.#next
    this.#next = {
      from: null,
      staging: undefined,
      events: [],
      changes: [],
      receipts: [],
      blobs: [],
      partials: [],
      news: [],
      onLost: new Set(),
      stored: Deferred.unsafeMake(FiberId.none),
    }
    this.#around.wantsWrite(this)
    return this.#next
  }

  #remember(thread: ThreadState, events: ReadonlyArray<KnownEvent>, changes: ReadonlyArray<Change>): void {
    this.state = thread
    for (const event of events) if (event.type === "run.queued") this.lastQueued = event
    for (const change of changes) {
      if (change.table !== "runs") continue
      if (change.op === "insert") this.runs.set(change.row.id, { ...change.row })
      const row = change.op === "update" ? this.runs.get(change.row.id ?? "") : undefined
      if (row === undefined) continue
      if (change.row.outcome) this.runs.delete(row.id)
      else Object.assign(row, change.row)
    }
  }

  #publish(news: Commit | Transient): void {
    if (news.type !== "commit") this.status = news.type === "status" ? news : undefined
    else {
      this.published = news.thread
      if (news.events.some(endsStatus)) this.status = undefined
      for (const { type, data } of news.events) if (type === "item.finished") this.#around.liveText.delete(data.itemId)
    }
    for (const listener of this.#listeners) listener(news)
    if (news.type === "commit") this.#around.published(news)
  }

  #lose(batches: ReadonlyArray<Batch>, failure: Exit.Failure<void, StorageFailed>): void {
    this.#writing = undefined
    this.#next = undefined
    this.#unload()
    for (const { events, onLost, stored } of batches) {
      // The id of an item that was lost is given out again.
      for (const { type, data } of events) if (type === "item.added") this.#around.liveText.delete(data.itemId)
      for (const tell of onLost) tell(failure)
      Deferred.unsafeDone(stored, failure)
    }
  }

  #unload(): void {
    this.state = undefined
    this.published = undefined
    this.lastQueued = undefined
    this.runs.clear()
  }

  #dropIfIdle(): void {
    if (this.#holders > 0 || this.#next !== undefined || this.#writing !== undefined) return
    this.#unload()
    if (this.#listeners.size === 0) this.#around.isIdle(this)
  }
}
