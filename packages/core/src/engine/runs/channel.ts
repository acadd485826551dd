import { type Ask, DomainEvent, type ItemStatus, type KnownEvent, type Reply, StorageFailed } from "@heddle/contracts"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Events } from "../../domain/decision.ts"
import { standingDecision } from "../../domain/runs/modes.ts"
import type { Progress } from "../../domain/runs/progress.ts"
import { budgetOf, type ThreadState } from "../../domain/thread.ts"
import { historyOf } from "../../history/reader.ts"
import { ProviderStalled } from "../../provider/errors.ts"
import type { ProviderItem, RunChannel } from "../../provider/port.ts"
import { Settings } from "../../Settings.ts"
import { Database, type Transaction } from "../../store/Database.ts"
import type { Blob } from "../../store/log/blobs.ts"
import type { PartialText } from "../../store/log/partials.ts"
import type { Reporting } from "../../thread/Owners.ts"
import { Owners } from "../../thread/Owners.ts"
import { isCall, type RunWatch } from "../../workspace/authors/RunWatch.ts"
import { folderOf } from "../../workspace/folders.ts"
import type { Registry } from "../Registry.ts"
import { SecretAnswers } from "../SecretAnswers.ts"
import { changedFields, withBoundedOutput } from "./output.ts"
import { isRoutine } from "./routine.ts"
import { concealing, concealingStream, knownSecrets, withAnswers } from "./secrets.ts"
import type { Signals } from "./signals.ts"
import { steersFor } from "./steers.ts"

export interface OpenChannel {
  readonly channel: RunChannel
  /** Saves the text that has streamed since the last time. */
  readonly save: Effect.Effect<void, StorageFailed>
  /** Saves it each second, and fails once the provider has gone silent. */
  readonly tend: Effect.Effect<never, StorageFailed | ProviderStalled>
  /** Fails if a report was lost. A driver can return before `onFault` is heard, with a cursor past what the thread shows. */
  readonly intact: Effect.Effect<void, StorageFailed>
}

const SAVE_INTERVAL_MS = 1000
/** Saves fall on multiples of this, so that those of many runs share a commit, and none is long. */
const SAVE_GRID_MS = 50

export const untilNextSave = (now: number): number => SAVE_INTERVAL_MS - (now % SAVE_GRID_MS)

const isValid: (event: unknown) => boolean = Schema.is(DomainEvent)

/** The log is for good: one invalid event would make its thread unreadable to clients, and stop every rebuild. */
const check = (events: Events): void => {
  const invalid = events.find((event) => !isValid(event))
  if (invalid !== undefined) throw new Error(`the driver's report is not a valid ${invalid.type}`)
}

/** A driver need not wait for the disk after mere output, unless that has stopped the run, as a spent budget does. */
const isOutput = (events: Events): boolean =>
  events.every(({ type }) => type === "item.added" || type === "item.finished" || type === "usage.recorded")

const endedElsewhere = (): StorageFailed => new StorageFailed({ message: "Another runner has ended this run." })

/** Turns what a driver reports into events and deltas, until the scope closes. `onFault` ends the run. */
export const openChannel = (
  thread: ThreadState,
  runId: string,
  signals: Signals,
  watch: RunWatch,
  onFault: (cause: Cause.Cause<StorageFailed>) => void,
): Effect.Effect<OpenChannel, never, Database | Owners | Registry | SecretAnswers | Settings | Scope.Scope> =>
  Effect.gen(function* () {
    const { id: threadId, rootThreadId } = thread
    const owners = yield* Owners
    const secretAnswers = yield* SecretAnswers
    const folder = folderOf((yield* Settings).shared, thread)
    const stallMs = Duration.toMillis((yield* Settings).deadlines.stall)
    const clock = yield* Clock.clockWith(Effect.succeed)
    let fault: Cause.Cause<StorageFailed> | undefined
    const breakWith = (cause: Cause.Cause<StorageFailed>): undefined => {
      fault ??= cause
      onFault(cause)
    }

    const openItems = new Map<string, { readonly itemId: string; readonly started: ProviderItem }>()
    const seenKeys = new Set<string>()
    const itemIds = new Map<string, string>()
    const secrets = withAnswers(yield* knownSecrets, () => secretAnswers.knownIn(rootThreadId))
    const conceal = concealing(secrets)
    const streams = new Map<string, (delta: string) => string>()
    const unsaved = new Map<string, PartialText>()
    const hasUnsaved = Effect.unsafeMakeLatch(false)
    let lastSign = clock.unsafeCurrentTimeMillis()
    let openAsks = 0
    let closed = false

    /** A fault ends the run from here, since the driver may be reporting from a fiber that nobody joins. */
    const orBreak = <A>(work: Effect.Effect<A, StorageFailed>): Effect.Effect<A | undefined> =>
      Effect.catchAllCause(work, (cause) =>
        Cause.isInterruptedOnly(cause) ? Effect.interrupt : Effect.succeed(breakWith(cause)),
      )

    const whileOpen = (work: () => Effect.Effect<unknown>): Effect.Effect<void> =>
      Effect.suspend(() => {
        lastSign = clock.unsafeCurrentTimeMillis()
        return closed ? Effect.void : Effect.asVoid(work())
      }).pipe(orBreak)

    /** Shut while a request waits for its capture, so that the reports after it stay after it. */
    const inOrder = Effect.unsafeMakeLatch(true)

    const storing = (work: () => Effect.Effect<unknown>): Effect.Effect<void> =>
      whileOpen(() => {
        const from = Date.now()
        return Effect.map(inOrder.whenOpen(Effect.suspend(work)), () => watch.busy(from))
      })

    /** The same for a report that stores nothing. It needs no fiber, since there is one of these for every token. */
    const now = (work: () => void): void => {
      lastSign = clock.unsafeCurrentTimeMillis()
      try {
        if (!closed) work()
      } catch (defect) {
        breakWith(Cause.die(defect))
      }
    }

    const atOnce = (work: () => void): Effect.Effect<void> => Effect.sync(() => now(work))

    /** The store lacks reports that the driver takes for made, so none may follow them. */
    const onLost: Reporting["onLost"] = (failure) => {
      closed = true
      signals.lose(failure.cause)
      breakWith(failure.cause)
    }

    /** A tool runs after its call is reported, or after the one before it has ended, so both must be durable first. */
    const record = (
      progress: Progress,
      blobs?: ReadonlyArray<Blob>,
      ofCall = false,
    ): Effect.Effect<KnownEvent | undefined> =>
      owners
        .record(
          threadId,
          { type: "progress", runId, progress },
          { blobs, check, mayGoOn: ofCall ? undefined : isOutput, onLost },
        )
        .pipe(
          Effect.filterOrFail(({ thread }) => closed || thread.active?.runId === runId, endedElsewhere),
          Effect.map(({ events }) => events[0]),
          orBreak,
        )

    const stored = ({ parentKey, ...item }: ProviderItem, outputLimit?: number) => {
      const parentItemId = parentKey === undefined ? undefined : itemIds.get(parentKey)
      if (parentKey !== undefined && parentItemId === undefined) {
        throw new Error(`The driver nested an item under "${parentKey}", which it has not reported`)
      }
      return withBoundedOutput(threadId, conceal({ ...item, ...(parentItemId && { parentItemId }) }), outputLimit)
    }

    const add = (key: string, status: ItemStatus, { body, blobs }: ReturnType<typeof stored>) =>
      Effect.map(record({ type: "add_item", status, body }, blobs, isCall(body)), (added) => {
        if (added?.type !== "item.added") return
        itemIds.set(key, added.data.itemId)
        if (status === "running") openItems.set(key, { itemId: added.data.itemId, started: body })
      })

    const start = (key: string, item: ProviderItem): Effect.Effect<void> =>
      Effect.gen(function* () {
        if (seenKeys.has(key)) return
        seenKeys.add(key)
        const { body, blobs } = stored(item)
        watch.started(key, { ...body, parentKey: item.parentKey })
        yield* add(key, "running", { body, blobs })
      })

    const delta = (key: string, reported: string): void => {
      const itemId = openItems.get(key)?.itemId
      if (itemId === undefined) return
      const stream = streams.get(key) ?? concealingStream(secrets)
      streams.set(key, stream)
      const text = stream(reported)
      if (text === "") return
      const start = owners.publishDelta(threadId, itemId, text)
      const earlier = unsaved.get(itemId)
      unsaved.set(
        itemId,
        earlier === undefined ? { threadId, itemId, start, text } : { ...earlier, text: earlier.text + text },
      )
      hasUnsaved.unsafeOpen()
    }

    const finish = (
      key: string,
      item: ProviderItem,
      status: ItemStatus,
      outputLimit?: number,
    ): Effect.Effect<unknown> => {
      const open = openItems.get(key)
      if (open === undefined && seenKeys.has(key)) return Effect.void
      seenKeys.add(key)
      const { body, blobs } = stored(item, outputLimit)
      watch.finished(key, { ...body, parentKey: item.parentKey }, open !== undefined)
      if (open === undefined) return add(key, status, { body, blobs })
      openItems.delete(key)
      streams.delete(key)
      unsaved.delete(open.itemId)
      return record(
        { type: "finish_item", itemId: open.itemId, status, body: changedFields(open.started, body) },
        blobs,
        isCall(body),
      )
    }

    const askUser = (question: Ask, routine: boolean, agentWaits: boolean): Effect.Effect<Reply> =>
      Effect.acquireUseRelease(
        Effect.suspend(() => {
          openAsks += 1
          if (closed) return Effect.succeed(undefined)
          inOrder.unsafeClose()
          return (agentWaits ? watch.asking(1) : Effect.void).pipe(
            Effect.zipRight(Effect.suspend(() => record({ type: "ask", ask: conceal(question), routine }))),
            Effect.ensuring(inOrder.open),
          )
        }).pipe(Effect.map((opened) => (opened?.type === "request.opened" ? opened.data.requestId : null))),
        (requestId): Effect.Effect<Reply> =>
          requestId === null
            ? Effect.succeed({ decision: "cancel" })
            : Effect.map(signals.reply(requestId), (reply) => secretAnswers.reveal(requestId, reply)),
        (requestId, exit) =>
          whileOpen(() => {
            openAsks -= 1
            const isAnswered = exit._tag === "Success"
            return Effect.zipRight(
              agentWaits ? watch.asking(-1, isAnswered && !signals.isInterrupted()) : Effect.void,
              requestId === null || isAnswered ? Effect.void : record({ type: "withdraw", requestId }),
            )
          }),
      )

    const ask: RunChannel["ask"] = (question, known) =>
      Effect.gen(function* () {
        const routine = yield* isRoutine(question, folder, known?.onlyReads === true)
        const decision = standingDecision({ ...thread.settings, ...signals.newModes() }, { ...question, routine })
        if (decision !== null && !closed && !signals.isInterrupted()) return { decision }
        return yield* askUser(question, routine, known?.agentGoesOn !== true)
      })

    const savePartials = Effect.suspend(() => {
      const partials = [...unsaved.values()]
      unsaved.clear()
      hasUnsaved.unsafeClose()
      return partials.length === 0 ? Effect.void : Effect.uninterruptible(owners.savePartials(threadId, partials))
    })

    const keepSaving = Effect.suspend(() => Effect.sleep(untilNextSave(clock.unsafeCurrentTimeMillis()))).pipe(
      Effect.zipRight(savePartials),
      hasUnsaved.whenOpen,
      Effect.forever,
    )

    const stalled = Effect.gen(function* () {
      const timeLeft = () => (openAsks > 0 ? stallMs : lastSign + stallMs - clock.unsafeCurrentTimeMillis())
      for (let left = timeLeft(); left > 0; left = timeLeft()) yield* Effect.sleep(left)
      const message = `The provider showed no sign of life for ${Duration.format(stallMs)}, and was stopped. Send a message to go on.`
      return yield* new ProviderStalled({ message })
    })

    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        closed = true
      }),
    )

    const { read } = yield* Database
    const readWhenStored: Transaction = (query) => Effect.zipRight(owners.settled(threadId), read(query))

    const channel: RunChannel = {
      start: (key, item) => storing(() => start(key, item)),
      delta: (key, text) => atOnce(() => delta(key, text)),
      deltaNow: (key, text) => now(() => delta(key, text)),
      finish: (key, item, status = "completed", outputLimit) => storing(() => finish(key, item, status, outputLimit)),
      usage: ({ model, usage, estimate, cost, isLast }) => {
        const costPicoUsd = cost === undefined ? null : String(cost.picoUsd)
        const guessed = estimate && { estimated: true, estimatedTokens: estimate.total }
        const report = { model, usage, costPicoUsd, estimated: cost?.estimated ?? false, ...guessed }
        return storing(() => record({ type: "usage", report, isLast }))
      },
      activity: (activity) =>
        atOnce(() => owners.publishStatus(threadId, { type: "status", runId, ...conceal(activity) })),
      heartbeat: atOnce(() => {}),
      hook: (key, isRunning) => atOnce(() => watch.hook(key, isRunning)),
      detach: (key) => atOnce(() => watch.detached(key)),
      withdraw: (key) =>
        storing(() => {
          const itemId = itemIds.get(key)
          return itemId === undefined ? Effect.void : record({ type: "withdraw_item", itemId })
        }),
      ask,
      history: historyOf(readWhenStored, owners.current(threadId)),
      budget: Effect.map(owners.current(threadId), budgetOf),
      budgetSet: signals.budgetSet,
      ...(yield* steersFor(threadId, runId, signals, conceal, orBreak)),
      interrupted: signals.interrupted,
    }
    const intact = Effect.suspend(() => (fault === undefined ? Effect.void : Effect.failCause(fault)))
    return { channel, save: savePartials, tend: Effect.suspend(() => Effect.raceFirst(keepSaving, stalled)), intact }
  })
