import type { DispatchMessage, HeddleError, ProviderCapabilities, Run } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { ModelRequest } from "../model/script.ts"
import type { Bench } from "./bench.ts"
import { marksIn, promptFor, replyTo } from "./model.ts"
import type { ProviderUnderTest } from "./subject.ts"

export type Check<A = void> = Effect.Effect<A, HeddleError | Error>

export interface Case {
  readonly name: string
  /** Whether it has something to judge even where the provider calls no model. */
  readonly worksWithoutModel?: true
  /** Why it does not apply, or null if it does. */
  readonly unless?: (capabilities: ProviderCapabilities, subject: ProviderUnderTest) => string | null
  readonly check: (bench: Bench) => Check
}

export const demand = (condition: boolean, otherwise: string): Check =>
  condition ? Effect.void : Effect.fail(new Error(otherwise))

export const demandEnd = ({ status, error }: Run, expected: string, what: string): Check =>
  demand(status === expected, `${what} should end as ${expected}, but is ${status}. ${error?.message ?? ""}`.trimEnd())

/** The prompts and replies of these turns. */
export const exchanges = (...names: ReadonlyArray<string>): ReadonlyArray<string> =>
  names.flatMap((name) => [promptFor(name), replyTo(name)])

/** Runs a turn that must complete, and gives the model's last request in it. */
export const turn = (
  { model, tellModel }: Bench,
  thread: TestThread,
  name: string,
  options: Partial<Pick<DispatchMessage, "attachments" | "modelSelection">> = {},
): Check<ModelRequest | undefined> =>
  Effect.gen(function* () {
    const earlier = model.requests.length
    tellModel({ say: replyTo(name) })
    yield* demandEnd(yield* thread.send(promptFor(name), options), "completed", `The turn ${promptFor(name)}`)
    return model.requests.slice(earlier).at(-1)
  })

export const received = (request: ModelRequest | undefined): Check<ModelRequest> =>
  request === undefined
    ? Effect.fail(new Error("The model got no request. Have the provider call `model.url` or `model.reply`."))
    : Effect.succeed(request)

export const demandMarks = (actual: ReadonlyArray<string>, expected: ReadonlyArray<string>, when: string): Check => {
  const listed = (label: string, marks: ReadonlyArray<string>) =>
    marks.length ? `\n  ${label} ${marks.join(" ")}` : ""
  const lacking = expected.filter((mark) => !actual.includes(mark))
  const extra = actual.filter((mark) => !expected.includes(mark))
  return demand(
    actual.join() === expected.join(),
    `${when}, the model was not given the history that the thread shows.${listed("expected:", expected)}${listed("received:", actual)}${listed("lacking: ", lacking)}${listed("leaked:  ", extra)}`,
  )
}

/** Runs a turn, in which the model must get exactly `history` and then the new prompt. */
export const turnAfter = (
  bench: Bench,
  thread: TestThread,
  { name, history, when }: { readonly name: string; readonly history: ReadonlyArray<string>; readonly when: string },
): Check =>
  turn(bench, thread, name).pipe(
    Effect.flatMap(received),
    Effect.flatMap((request) => demandMarks(marksIn(request), [...history, promptFor(name)], when)),
  )

/** A thread on the provider under test, after these turns. */
export const threadWith = (bench: Bench, ...names: ReadonlyArray<string>): Check<TestThread> =>
  Effect.tap(bench.heddle.thread([], { modelSelection: bench.selection }), (thread) =>
    Effect.forEach(names, (name) => turn(bench, thread, name)),
  )

/** Starts a turn, and returns once the model is in the middle of a reply that never ends. */
export const holdTurn = (bench: Bench, thread: TestThread, name: string): Check =>
  Effect.gen(function* () {
    bench.tellModel({ say: "Working on it", hold: true })
    yield* thread.post(promptFor(name))
    const endedEarly = Effect.flatMap(thread.idle, ({ runs }) =>
      demand(false, `The run ended before the model's reply did. ${runs.at(-1)?.error?.message ?? ""}`.trimEnd()),
    )
    yield* Effect.raceFirst(bench.model.held, endedEarly)
  })

export const demandHangUp = ({ model, stopTimeoutMs }: Bench, when: string): Check =>
  Effect.timeoutFail(model.hungUp, {
    duration: stopTimeoutMs,
    onTimeout: () => new Error(`${when}, the provider left its request to the model open. Pass the signal on to it.`),
  })
