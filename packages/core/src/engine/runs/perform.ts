import type { HeddleError, ItemBody, NativeContext, RunError, RunOutcome } from "@heddle/contracts"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type { Enclosed } from "../../domain/runs/blocked.ts"
import type { Report } from "../../domain/step.ts"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import { handoffOf } from "../../domain/transfers.ts"
import { budgetsFor } from "../../history/budget.ts"
import { afterMerges, mergesFor, reportOf, skipMergeRuns } from "../../history/merges.ts"
import { promptOf } from "../../history/prompt.ts"
import { summarise } from "../../history/summarise.ts"
import { Monitor } from "../../Monitor.ts"
import { type ProviderError, runErrorOf } from "../../provider/errors.ts"
import type { Provider, ProviderSession, RunChannel, RunResult } from "../../provider/port.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { rootMessage } from "../../store/errors.ts"
import { Owners } from "../../thread/Owners.ts"
import { provideFiles } from "../../workspace/attachedFiles.ts"
import type { RunWatch } from "../../workspace/authors/RunWatch.ts"
import { requireBranch } from "../../workspace/branch.ts"
import { Checkpoints } from "../../workspace/Checkpoints.ts"
import { prepareFolder } from "../../workspace/folders.ts"
import { identityOf } from "../../workspace/identity.ts"
import { leftAloneToTell } from "../../workspace/leftAlone.ts"
import type { SetupServices } from "../../workspace/setup.ts"
import {
  needsSummaryTurn,
  requireAttachments,
  requireBudgetLeft,
  requireCompaction,
  requireMcp,
} from "../capabilities.ts"
import { Registry } from "../Registry.ts"
import type { SecretAnswers } from "../SecretAnswers.ts"
import { openChannel, untilNextSave } from "./channel.ts"
import { Sessions } from "./Sessions.ts"
import { concealed } from "./secrets.ts"
import { openSession } from "./session.ts"
import { type SetupFailed, setUp } from "./setup.ts"
import type { Signals } from "./signals.ts"

export interface Performed {
  readonly outcome: RunOutcome
  readonly error: RunError | null
  readonly position: string | null
  readonly context?: NativeContext | undefined
  readonly notes: ReadonlyArray<ItemBody>
}

type Failure = ProviderError | HeddleError | SetupFailed

export const cutOff = (...notes: ReadonlyArray<ItemBody>): Performed => ({
  outcome: "interrupted",
  error: null,
  position: null,
  notes,
})

const failed = (error: Failure | RunError, position: string | null = null): Effect.Effect<Performed> =>
  Effect.map(Clock.currentTimeMillis, (now) => ({
    outcome: "failed",
    error: runErrorOf(error, now),
    position,
    notes: [],
  }))

const performedOf = (result: RunResult): Effect.Effect<Performed> =>
  result.outcome === "failed"
    ? Effect.map(failed(result.error, result.position), (ended) => ({ ...ended, context: result.context }))
    : Effect.succeed({ ...result, error: null, notes: [] })

const interruptIgnored: ItemBody = {
  type: "notice",
  code: "interrupt_ignored",
  text: "The provider did not stop in time, so its session was closed.",
}

const instructionsIgnored = (provider: Provider): ItemBody => ({
  type: "notice",
  code: "instructions_ignored",
  text: `Provider "${provider.instanceId}" takes no instructions for a compaction, so it used its own.`,
})

/**
 * Puts a blocked prompt on record at once, and insists: unmarked, it would reach a model as history. The session may have
 * kept it, so the run gets no position.
 */
const recordingBlock =
  (owners: Owners, threadId: string, runId: string, enclosed: Enclosed) =>
  (turn: ReturnType<ProviderSession["turn"]>): ReturnType<ProviderSession["turn"]> =>
    turn.pipe(
      Effect.flatMap((result) =>
        result.outcome === "failed" && result.error._tag === "PromptBlocked" ? result.error : Effect.succeed(result),
      ),
      Effect.tapErrorTag("PromptBlocked", () =>
        Effect.retry(owners.record(threadId, { type: "prompt_blocked", runId, enclosed }), Schedule.spaced("1 second")),
      ),
    )

/** A run that ends early waits for Heddle's own preparations to stop, but not for a provider, which may hang. */
type Phase = "preparing" | "opening" | "operating"

/** Gets a session ready and puts that on record. Until then the provider has been told nothing. */
const attach = (
  thread: ThreadState,
  run: ActiveRun,
  signals: Signals,
  channel: RunChannel,
  watch: RunWatch,
  enter: (phase: Phase) => void,
) =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const owners = yield* Owners
    const provider = yield* (yield* Registry).hold(thread.settings.modelSelection.instanceId)
    const folder = yield* prepareFolder(thread)
    const { message, compaction } = yield* owners.queuedRun(thread.id, run.queuedSequence)
    const strategy = compaction?.strategy ?? "auto"
    yield* message === undefined
      ? requireCompaction(provider, thread.settings.modelSelection, strategy)
      : requireAttachments(provider, message.attachments)
    yield* requireMcp(provider, thread.settings.mcpServers)
    yield* requireBudgetLeft(provider, thread)
    yield* requireBranch(thread)
    if (!(yield* setUp(thread, run, folder, channel))) return null
    yield* provideFiles(read, thread, folder, message?.attachments ?? [])
    const prompt = message === undefined ? null : yield* promptOf(read, message)
    const instructions = compaction?.instructions ?? null
    const summarises = prompt === null && needsSummaryTurn(provider, thread.settings.modelSelection, strategy)

    const window = provider.contextWindow?.(thread.settings.modelSelection.model ?? null)
    const merges =
      thread.pendingMerges.length === 0 ? [] : yield* read(mergesFor(thread, run, budgetsFor(window, 0).merges))
    const leftAlone = prompt === null ? [] : yield* leftAloneToTell(read, thread)
    const purpose = { prompt: prompt && afterMerges([...merges.map(handoffOf), ...leftAlone], prompt), summarises }
    const followsTip = (yield* Sessions).tipOf(thread.id)?.runId === run.parentRunId
    const parentRunId = followsTip ? run.parentRunId : yield* read(skipMergeRuns(run.parentRunId))

    const identity = (yield* identityOf(thread)).folder
    const { reportsCalls = false } = provider.capabilities
    const takeBaseline = yield* (yield* Checkpoints).before(thread.id, run.runId, folder, reportsCalls)
    // The run may have waited for its turn, or for its setup.
    const settings = { ...thread.settings, ...signals.newModes() }
    const opening = Effect.all(
      [
        openSession(
          { ...thread, settings },
          { ...run, parentRunId },
          provider,
          { path: folder, inode: identity?.inode },
          purpose,
        ),
        takeBaseline,
      ],
      { concurrency: followsTip ? 1 : 2 },
    )
    if (signals.isInterrupted()) return null
    enter("opening")
    const opened = yield* opening
    if (signals.isInterrupted()) return null
    enter("preparing")

    const [{ session, missed, providerThread, ...arrival }, baseline] = opened
    yield* requireBudgetLeft(provider, thread, session.model)
    // A recovery gives the provider's own words as its reason.
    const transfer = arrival.transfer && {
      ...arrival.transfer,
      resolution: yield* concealed(arrival.transfer.resolution),
    }
    const notes = yield* concealed(arrival.notes)
    const ignored =
      instructions !== null && !summarises && !provider.capabilities.compactionInstructions
        ? [instructionsIgnored(provider)]
        : []
    const attachment: Report = {
      type: "progress",
      runId: run.runId,
      progress: {
        type: "attach",
        worktreePath: thread.settings.worktreePath,
        folder: identity,
        snapshot: baseline.snapshot,
        alongside: baseline.alongside,
        providerThread,
        transfer,
        merges,
        modes: settings,
        notes: [...leftAlone, ...notes, ...baseline.notes, ...ignored],
      },
    }
    const { events } = yield* owners.record(thread.id, attachment)
    // Another runner has ended the run, or a mode was set meanwhile that the session would not keep.
    if (events.length === 0 || events.some(({ type }) => type === "run.interrupt_requested")) return null
    const added = events.flatMap((event) => (event.type === "item.added" ? event.data : []))
    const reports = added.filter(({ body }) => reportOf(body).length > 0)
    const enclosed = {
      itemIds: reports.map(({ itemId }) => itemId),
      merges: merges.filter(({ sourceThreadId }) =>
        reports.some(({ body }) => "mergedFrom" in body && body.mergedFrom === sourceThreadId),
      ),
    }
    const compact = () =>
      summarises ? summarise(session.turn, instructions, channel) : session.compact(instructions, channel, strategy)
    yield* watch.prompted
    return (): ReturnType<ProviderSession["turn"]> =>
      Effect.zipRight(
        missed.length === 0 ? Effect.void : session.seed(missed),
        prompt === null
          ? compact()
          : session.turn(
              afterMerges(
                reports.map(({ body }) => body),
                prompt,
              ),
              channel,
            ),
      ).pipe(recordingBlock(owners, thread.id, run.runId, enclosed))
  })

const explain = (cause: Cause.Cause<Failure>, signals: Signals): Effect.Effect<Performed> => {
  const failure = Option.getOrNull(Cause.failureOption(cause))
  // A process that dies while it is being stopped has done as it was asked.
  if (failure?._tag === "ProviderExited" && signals.isInterrupted()) return Effect.succeed(cutOff())
  if (failure !== null) return failed(failure)
  const message = `The run failed on a fault in Heddle or its driver: ${rootMessage(Cause.squash(cause))}. See Heddle's log, and send a message to go on.`
  return Effect.zipRight(Effect.logError("A run failed on a defect", cause), failed({ _tag: "InternalError", message }))
}

/** Has the provider carry out a run. It returns whatever the provider does, and never fails. */
export const perform = (
  thread: ThreadState,
  run: ActiveRun,
  signals: Signals,
): Effect.Effect<Performed, never, SetupServices | Owners | Registry | SecretAnswers | Sessions | Checkpoints> =>
  Effect.gen(function* () {
    const { deadlines } = yield* Settings
    const { span } = yield* Monitor
    const watch = yield* (yield* Checkpoints).watch(thread.id, run.runId)
    const clock = yield* Clock.clockWith(Effect.succeed)
    // The first to know how the run ends says so here. A race for each would cost a short turn more than its own work.
    const ended = yield* Deferred.make<Performed, Failure>()
    const end = (outcome: Effect.Effect<Performed, Failure>): void => Deferred.unsafeDone(ended, outcome)
    const { channel, save, tend, intact } = yield* openChannel(thread, run.runId, signals, watch, (cause) =>
      end(Effect.failCause(cause)),
    )
    let phase: Phase = "preparing"
    const enter = (next: Phase): void => {
      phase = next
    }
    let interruptedAt = 0
    signals.onInterrupt(() => {
      interruptedAt = clock.unsafeCurrentTimeMillis()
      if (phase === "opening") end(Effect.succeed(cutOff()))
    })

    const work = Effect.gen(function* () {
      const operate = yield* span("run.open")(attach(thread, run, signals, channel, watch, enter))
      if (operate === null) return cutOff()
      enter("operating")
      return yield* performedOf(yield* span("run.provider")(operate()))
    })
    const graceMs = Duration.toMillis(deadlines.interrupt)
    const overdue = signals.interrupted.pipe(
      Effect.andThen(() => Effect.sleep(Math.max(0, interruptedAt + graceMs - clock.unsafeCurrentTimeMillis()))),
      Effect.as(cutOff(interruptIgnored)),
    )
    // Until its first save or deadline could be due, a run needs nobody to watch it.
    const quietMs = Math.min(
      untilNextSave(clock.unsafeCurrentTimeMillis()),
      graceMs,
      Duration.toMillis(deadlines.stall),
    )
    const watching = Effect.sleep(quietMs).pipe(
      Effect.zipRight(save),
      Effect.andThen(() => Effect.raceFirst(tend, overdue)),
    )

    const start = <R>(task: Effect.Effect<Performed, Failure, R>, mayHang: () => boolean) =>
      Effect.acquireRelease(
        Effect.tap(Effect.forkDaemon(Effect.interruptible(task)), (fiber) => fiber.addObserver(end)),
        (fiber) => (mayHang() ? Fiber.interruptFork(fiber) : Fiber.interrupt(fiber)),
      )
    yield* start(watching, () => false)
    yield* start(work, () => phase !== "preparing")
    return yield* Effect.zipLeft(Deferred.await(ended), intact)
  }).pipe(
    Effect.scoped,
    Effect.catchAllCause((cause) => explain(cause, signals)),
    Effect.flatMap((ended) => Effect.map(concealed(ended.error), (error) => ({ ...ended, error }))),
  )
