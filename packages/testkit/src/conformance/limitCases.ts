import type { ModelSelection, Run } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { Refusal } from "../model/dialect.ts"
import type { Bench } from "./bench.ts"
import { calling, callsNoTools, shell } from "./calls.ts"
import { type Case, type Check, demand, demandEnd, demandHangUp, holdTurn, threadWith } from "./checks.ts"
import { promptFor, replyTo } from "./model.ts"

const usage = { input: 10_000, output: 500 }

const demandError = ({ status, error }: Run, tag: string, what: string): Check =>
  demand(
    error?._tag === tag,
    `${what} should fail with ${tag}, but is ${error?._tag ?? status}. ${error?.message ?? ""}`.trimEnd(),
  )

/** A provider that cannot keep a budget passes by refusing it. */
const withBudget = (
  { heddle }: Bench,
  settings: { readonly budgetUsd: number; readonly modelSelection: ModelSelection },
  check: (thread: TestThread) => Check,
): Check =>
  Effect.matchEffect(heddle.thread([], { threadId: "budgeted", runtimeMode: "full-access", ...settings }), {
    onSuccess: check,
    onFailure: ({ _tag, message }) => demand(_tag === "NotSupported", `A budget was refused with ${_tag}. ${message}`),
  })

/** Sends a message that is answered in one request. */
const spend = (bench: Bench, thread: TestThread): Check<Run> => {
  bench.tellModel(() => ({ blocks: [{ type: "text", text: replyTo("a") }], usage }))
  return thread.send(promptFor("a"))
}

const startsNothingPastBudget = (bench: Bench, modelSelection: ModelSelection): Check =>
  withBudget(bench, { budgetUsd: 1e-9, modelSelection }, (thread) =>
    Effect.gen(function* () {
      const first = yield* spend(bench, thread)
      if (first.costUsd === 0) return
      if (first.costUsd === null) return yield* demandEnd(first, "failed", "Under a budget, a run with no price")
      const requests = bench.model.requests.length
      yield* demandError(yield* spend(bench, thread), "BudgetExceeded", "A run past the budget")
      yield* demand(bench.model.requests.length === requests, "The model was called past the budget.")
    }),
  )

const CALLS = 3

/** The model makes three calls, and then never ends its reply. `requests` is its first budget, in requests. */
const duringLongTurn = (
  bench: Bench,
  requests: number | null,
  meanwhile: (thread: TestThread, usd: number) => Check,
): Check =>
  Effect.gen(function* () {
    const { costUsd } = yield* spend(bench, yield* threadWith(bench))
    const usd = costUsd || 1
    yield* withBudget(bench, { budgetUsd: (requests ?? 1) * usd, modelSelection: bench.selection }, (thread) =>
      Effect.gen(function* () {
        if (requests === null && costUsd)
          yield* bench.heddle.dispatch({ type: "thread.update", threadId: thread.id, clear: ["budgetUsd"] })
        const earlier = bench.model.requests.length
        const made = () => bench.model.requests.length - earlier
        const script = calling(...Array.from({ length: CALLS }, (_, index) => shell(`echo ${index}`)))
        bench.tellModel((request) => ({ ...script(request), usage, hold: made() > CALLS }))
        yield* thread.post(promptFor("b"))
        yield* thread.post(promptFor("c"))
        if (costUsd) yield* meanwhile(thread, usd)

        const unstopped = Effect.zipRight(bench.model.held, Effect.sleep(bench.stopTimeoutMs))
        const { thread: row, runs } = yield* Effect.raceFirst(thread.idle, Effect.zipRight(unstopped, thread.get))
        yield* Effect.forEach(runs.slice(0, 1), (run) => demandError(run, "BudgetExceeded", "A turn past its budget"))
        yield* demand(!costUsd || made() >= CALLS, "The turn was stopped before its budget was spent.")
        yield* demand(row.status === "paused", `The queue should be paused, but the thread is ${row.status}.`)
      }),
    )
  })

const budgetedMidway =
  (requests: number | null): Case["check"] =>
  (bench) =>
    duringLongTurn(bench, requests, ({ id: threadId }, budgetUsd) =>
      Effect.gen(function* () {
        yield* bench.model.held
        yield* bench.heddle.dispatch({ type: "thread.update", threadId, budgetUsd })
        yield* demandHangUp(bench, "After its budget was set below its cost")
      }),
    )

const pausesFor =
  (refusal: Refusal, tag: string): Case["check"] =>
  (bench) =>
    Effect.gen(function* () {
      const thread = yield* threadWith(bench)
      yield* holdTurn(bench, thread, "a")
      for (const name of ["b", "c", "d"]) yield* thread.post(promptFor(name))
      bench.tellModel(() => ({ refusal, headers: { "retry-after": "0", "retry-after-ms": "0" } }))
      yield* bench.model.release

      const { runs, thread: row } = yield* thread.idle
      yield* Effect.forEach(runs.slice(1, 2), (run) =>
        demandError(run, tag, `A run that the model refuses as ${refusal}`),
      )
      yield* demand(
        row.status === "paused" && row.queuedRunCount === 2,
        "The two runs behind it should have stayed queued.",
      )

      bench.tellModel({ say: replyTo("resumed") })
      yield* bench.heddle.dispatch({ type: "queue.resume", threadId: thread.id })
      yield* Effect.forEach((yield* thread.idle).runs.slice(2), (run) => demandEnd(run, "completed", "A resumed run"))
    })

export const limitCases: ReadonlyArray<Case> = [
  { name: "starts nothing past a budget", check: (bench) => startsNothingPastBudget(bench, bench.selection) },
  {
    name: "completes no run under a budget on a model with no price",
    check: (bench) => startsNothingPastBudget(bench, { ...bench.selection, model: "unheard-of-1" }),
  },
  {
    name: "stops a turn within a request of its budget",
    unless: callsNoTools,
    check: (bench) => duringLongTurn(bench, CALLS - 0.5, () => Effect.void),
  },
  { name: "stops a turn whose budget is lowered", unless: callsNoTools, check: budgetedMidway(100) },
  { name: "stops a turn that is given a budget", unless: callsNoTools, check: budgetedMidway(null) },
  { name: "pauses the queue at a rate limit", check: pausesFor("rate_limited", "ProviderRateLimited") },
  { name: "pauses the queue for want of a login", check: pausesFor("unauthorized", "ProviderNotLoggedIn") },
]
