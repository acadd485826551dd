import { setImmediate } from "node:timers/promises"
import { inspect } from "node:util"
import { BudgetExceeded, type ProviderError, type RunChannel, type RunResult, type SessionSettings } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Queue from "effect/Queue"
import { failureIn } from "./calls.ts"
import type { ProviderOutput, ProviderRun } from "./definition.ts"
import { makeReporter, type Step } from "./reporter.ts"

export interface RunSetting {
  readonly instanceId: string
  readonly settings: SessionSettings
  readonly channel: RunChannel
}

/** A generator that never really waits would otherwise keep an interrupt from ever arriving. */
const PIECES_PER_PAUSE = 64

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  Predicate.hasProperty(value, Symbol.asyncIterator)

const describe = (value: unknown): string => inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 3 })

const writeOutput = async (output: unknown, { write, signal }: ProviderRun): Promise<void> => {
  if (output === undefined) return
  if (typeof output === "string") return write(output)
  if (!isAsyncIterable(output)) {
    throw new TypeError(`it gave ${describe(output)}. Give a string, an async iterable of strings, or nothing.`)
  }
  let count = 0
  for await (const piece of output) {
    if (signal.aborted) return
    if (typeof piece !== "string") throw new TypeError(`it yielded ${describe(piece)}. Yield only strings.`)
    write(piece)
    count += 1
    if (count % PIECES_PER_PAUSE === 0) await setImmediate()
  }
}

/** A budget would never be reached by runs that do not say what they cost. */
const failedUnderBudget = (
  { instanceId, channel }: RunSetting,
  result: RunResult,
): Effect.Effect<RunResult, ProviderError> =>
  Effect.map(channel.budget, (budget) => {
    if (budget === null) return result
    const message = `A budget cannot be kept, because provider "${instanceId}" gave this run no price. Have it call usage() with costUsd after each request, or clear budgetUsd.`
    return { outcome: "failed", position: null, error: new BudgetExceeded({ message }) }
  })

/**
 * Carries out one run by an embedder's code, with no position. After an interrupt it waits for that
 * code to stop, which may still be changing files. The engine's deadline ends the wait.
 */
export const performRun = (
  setting: RunSetting,
  method: string,
  work: (run: ProviderRun) => ProviderOutput,
): Effect.Effect<RunResult, ProviderError> =>
  Effect.gen(function* () {
    const { instanceId, settings, channel } = setting
    const stop = new AbortController()
    const steps = yield* Queue.unbounded<Step | { readonly end: RunResult }>()
    let open = true
    const send = (step: Step): void => void (open && steps.unsafeOffer(step))
    const end = (result: RunResult): void => {
      if (open) steps.unsafeOffer({ end: result })
      open = false
    }
    const fail = (error: ProviderError): void =>
      end(
        stop.signal.aborted ? { outcome: "interrupted", position: null } : { outcome: "failed", position: null, error },
      )

    let announceEnd = (): void => {}
    const ended = new Promise<void>((resolve) => {
      announceEnd = resolve
    })
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        open = false
        stop.abort()
        announceEnd()
      }),
    )
    yield* Effect.forkScoped(Effect.map(channel.interrupted, () => stop.abort()))
    // A run that is interrupted already must be seen as such before its code starts.
    yield* Effect.yieldNow()

    const refuse = (name: string, thrown: unknown): void => fail(failureIn(instanceId, name, thrown))
    const { methods, endText, hasCost } = makeReporter({ channel, model: settings.model, send, refuse, ended })
    const run: ProviderRun = { ...methods, settings: { ...settings }, signal: stop.signal }
    const carryOut = async (): Promise<void> => {
      if (!stop.signal.aborted) await writeOutput(await work(run), run)
      if (stop.signal.aborted) return end({ outcome: "interrupted", position: null })
      endText()
      end({ outcome: "completed", position: null })
    }
    carryOut().catch((thrown: unknown) => refuse(method, thrown))

    while (true) {
      const step = yield* Queue.take(steps)
      if (Effect.isEffect(step)) yield* step
      else if (step.end.outcome !== "completed" || method === "compact" || hasCost()) return step.end
      else return yield* failedUnderBudget(setting, step.end)
    }
  }).pipe(Effect.scoped)
