import { setTimeout as sleep } from "node:timers/promises"
import { LIMITS, type StorageFailed } from "@heddle/contracts"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import { runShellCommand } from "../../process/shellCommand.ts"
import type { RunChannel } from "../../provider/port.ts"
import { Settings } from "../../Settings.ts"
import { beginSetup, endSetup, isolatedRootOf, readSetup, type SetupServices } from "../../workspace/setup.ts"
import type { Registry } from "../Registry.ts"
import { concealer } from "./secrets.ts"

export class SetupFailed extends Data.TaggedError("SetupFailed")<{ readonly message: string }> {}

const DEFAULT_TIMEOUT_MS = 20 * 60_000
/** All that has streamed is held in memory, and stored if the run is cut off. */
const STREAMED_CHARACTERS = 256_000
const KEPT_CHARACTERS = LIMITS.inlineOutputCharacters
const CHARACTERS_IN_ERROR = 4000
/** How often a run looks whether another thread has finished setting their folder up. */
const POLL_MS = 200

const KEY = "heddle:setup"

/** No model is given a notice, so the setup changes nothing in what a provider sees. */
const itemOf = (text: string) => ({ type: "notice", code: "setup", text }) as const

const endOf = (text: string, length: number): string =>
  text.length <= length ? text : `[… earlier output left out …]\n${text.slice(-length).replace(/^\p{Cs}/u, "")}`

/** Streams the output into the setup's item, and keeps its end. */
const makeOutput = (channel: RunChannel) => {
  let streamed = 0
  let kept = ""
  return {
    add: (text: string): void => {
      // Twice what is shown, so that a secret which the cut splits is not among that.
      kept = (kept + text).slice(-2 * KEPT_CHARACTERS)
      if (streamed > STREAMED_CHARACTERS) return
      streamed += text.length
      channel.deltaNow(KEY, streamed > STREAMED_CHARACTERS ? `${text}\n[… the rest is shown at the end …]\n` : text)
    },
    kept: (): string => kept,
  }
}

type Ending = number | null | "timed_out" | "interrupted"

const describe = (ending: Exclude<Ending, "interrupted">, timeoutMs: number): string => {
  if (ending === "timed_out") return `was stopped at its time limit, setupTimeoutMs, of ${Duration.format(timeoutMs)}`
  return ending === null ? "was killed, or could not start" : `exited with code ${ending}`
}

/** Runs the command as an item of the run. The failure, if there is one, holds the end of its output. */
const runAsItem = (command: string, folder: string, timeoutMs: number, channel: RunChannel) =>
  Effect.gen(function* () {
    const heading = `$ ${command}\n`
    const output = makeOutput(channel)
    yield* channel.start(KEY, itemOf(""))
    yield* channel.delta(KEY, heading)
    const ending: Ending = yield* runShellCommand(command, folder, output.add).pipe(
      Effect.raceFirst(Effect.as(channel.interrupted, "interrupted" as const)),
      Effect.raceFirst(Effect.as(Effect.sleep(timeoutMs), "timed_out" as const)),
    )
    const text = (yield* concealer)(output.kept())
    const status = ending === 0 ? "completed" : ending === "interrupted" ? ending : "failed"
    yield* channel.finish(KEY, itemOf(heading + endOf(text, KEPT_CHARACTERS)), status)
    if (ending === 0 || ending === "interrupted") return ending === 0 ? "done" : ending
    const shown = text.trim() === "" ? "" : `\n${endOf(text.trimEnd(), CHARACTERS_IN_ERROR)}`
    return new SetupFailed({
      message: `The setup ${describe(ending, timeoutMs)}. The next message runs it again, unless you change or clear the thread's setup.${shown}`,
    })
  })

/** Runs the thread's setup, unless one has succeeded in its isolated folder. False if the run was interrupted. */
export const setUp = (
  thread: ThreadState,
  { runId, kind }: ActiveRun,
  folder: string,
  channel: RunChannel,
): Effect.Effect<boolean, SetupFailed | StorageFailed, SetupServices | Registry> => {
  const { setup: command, setupTimeoutMs } = thread.settings
  if (!command || kind !== "turn") return Effect.succeed(true)
  return Effect.gen(function* () {
    const root = isolatedRootOf((yield* Settings).shared, thread)
    if (root === null || (yield* readSetup(root)).succeeded) return true

    let begun = yield* beginSetup(thread, root, runId)
    while (begun === "taken") {
      const pause = Effect.promise(() => sleep(POLL_MS, false))
      if (yield* Effect.raceFirst(pause, Effect.as(channel.interrupted, true))) return false
      begun = yield* beginSetup(thread, root, runId)
    }
    if (begun === "done") return true

    const outcome = yield* runAsItem(command, folder, setupTimeoutMs ?? DEFAULT_TIMEOUT_MS, channel)
    yield* endSetup(thread, root, runId, { succeeded: outcome === "done", before: begun })
    return typeof outcome === "string" ? outcome === "done" : yield* outcome
  }).pipe(
    // A setup has a time limit of its own, and may be silent for all of it.
    Effect.raceFirst(Effect.zipRight(Effect.repeat(channel.heartbeat, Schedule.spaced("1 minute")), Effect.never)),
    Effect.catchTag("SnapshotError", ({ message }) => new SetupFailed({ message })),
  )
}
