import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { ThreadSettings } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { Block } from "../model/dialect.ts"
import type { Bench } from "./bench.ts"
import { calling, callsNoTools, declineAll, inCommand, nextRequest, shell, untilFile } from "./calls.ts"
import { type Case, type Check, demand } from "./checks.ts"
import { promptFor } from "./model.ts"

type Modes = Partial<Pick<ThreadSettings, "runtimeMode" | "interactionMode">>

/** A call, and how to tell from the folder that it was carried out. */
interface Change {
  readonly call: Block
  readonly isDone: (folder: string) => boolean
}

const writing = (path: string): Change => ({
  call: { type: "write", path, content: "written\n" },
  isDone: (folder) => existsSync(join(folder, path)),
})

const removal: Change = { call: shell("rm kept.txt"), isDone: (folder) => !existsSync(join(folder, "kept.txt")) }

/** Codex holds this one to be dangerous. */
const forcedRemoval: Change = { ...removal, call: shell("rm -rf kept.txt") }

const redirection: Change = { ...writing("echoed.txt"), call: shell("echo written > echoed.txt") }

const threadIn = ({ heddle, selection }: Bench, modes: Modes): Check<TestThread> => {
  mkdirSync(join(heddle.folder, "vendor", ".git"), { recursive: true })
  writeFileSync(join(heddle.folder, "kept.txt"), "precious\n")
  return heddle.thread([], { modelSelection: selection, ...modes })
}

type Treatment = "runs" | "asks" | "is refused" | "asks or is refused"

/** Has the model attempt the change, and declines whatever is asked. */
const demandTreatment = (bench: Bench, thread: TestThread, { call, isDone }: Change, expected: Treatment): Check =>
  Effect.gen(function* () {
    bench.tellModel(calling(call))
    yield* thread.post(promptFor("a"))
    const asked = (yield* declineAll(bench, thread)).length > 0
    const done = isDone(bench.heddle.folder)
    const actual = done ? (asked ? "asks, and runs all the same" : "runs") : asked ? "asks" : "is refused"
    yield* demand(
      expected.split(" or ").includes(actual),
      `${JSON.stringify(call)} ${actual}, where in this mode it ${expected}.`,
    )
  })

const meaning = (name: string, modes: Modes, ...rules: ReadonlyArray<readonly [Change, Treatment]>): Case => ({
  name,
  unless: callsNoTools,
  check: (bench) =>
    Effect.flatMap(threadIn(bench, modes), (thread) =>
      Effect.forEach(rules, ([change, expected]) => demandTreatment(bench, thread, change, expected)),
    ),
})

const update = ({ heddle }: Bench, { id: threadId }: TestThread, modes: Modes) =>
  heddle.dispatch({ type: "thread.update", threadId, ...modes })

const tightening = (name: string, modes: Modes, afterwards: Treatment): Case => ({
  name: `keeps ${name} from the next call on, when it is set during a run`,
  unless: callsNoTools,
  check: (bench) =>
    Effect.gen(function* () {
      const thread = yield* inCommand(bench, (busy) => update(bench, busy, modes), redirection.call)
      yield* declineAll(bench, thread)
      yield* demand(!redirection.isDone(bench.heddle.folder), `A command ran unasked after the change to ${name}.`)
      yield* demandTreatment(bench, thread, redirection, afterwards)
    }),
})

/** No test can hit the instant between two calls, so this agent's command writes as soon as the change is acknowledged. */
const stoppedWhenAcknowledged = (bench: Bench): Check =>
  Effect.gen(function* () {
    const { folder } = bench.heddle
    const thread = yield* threadIn(bench, { runtimeMode: "full-access" })
    bench.tellModel(calling(shell("touch waits; until test -e go; do sleep 0.001; done; rm kept.txt")))
    yield* thread.post(promptFor("a"))
    yield* untilFile(join(folder, "waits"))
    yield* update(bench, thread, { runtimeMode: "approval-required" })
    writeFileSync(join(folder, "go"), "")
    yield* declineAll(bench, thread)
    yield* demand(!removal.isDone(folder), "The agent still acted unasked once the stricter mode was acknowledged.")
  })

const loosening = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* threadIn(bench, { runtimeMode: "approval-required" })
    const [first, second] = [writing("new.txt"), redirection]
    bench.tellModel(calling(first.call, second.call, removal.call))
    yield* thread.post(promptFor("a"))
    yield* nextRequest(bench, thread)
    yield* update(bench, thread, { runtimeMode: "auto-accept-edits" })
    const asked = yield* nextRequest(bench, thread)
    yield* demand(first.isDone(bench.heddle.folder), "auto-accept-edits did not settle the open request for an edit.")
    yield* demand(asked?.kind === "command", "The command after it did not ask.")
    yield* update(bench, thread, { runtimeMode: "full-access" })
    const isDone = (yield* nextRequest(bench, thread)) === undefined && removal.isDone(bench.heddle.folder)
    yield* demand(isDone && second.isDone(bench.heddle.folder), "full-access did not let the rest of the turn through.")
  })

const editsForSession = (bench: Bench): Check =>
  Effect.gen(function* () {
    const thread = yield* threadIn(bench, { runtimeMode: "approval-required" })
    bench.tellModel(calling(writing("new.txt").call))
    yield* thread.post(promptFor("a"))
    yield* Effect.all([nextRequest(bench, thread), thread.respond("acceptForSession"), thread.idle])
    yield* demandTreatment(bench, thread, removal, "asks")
  })

export const modeCases: ReadonlyArray<Case> = [
  meaning(
    "asks before an edit and a command in approval-required",
    { runtimeMode: "approval-required" },
    [writing("new.txt"), "asks"],
    [removal, "asks"],
  ),
  meaning(
    "lets an edit through in auto-accept-edits, and asks before a command that writes",
    { runtimeMode: "auto-accept-edits" },
    [writing("new.txt"), "runs"],
    [removal, "asks"],
    [redirection, "asks"],
    [writing("vendor/.git/config"), "asks or is refused"],
  ),
  meaning(
    "asks for nothing in full-access",
    { runtimeMode: "full-access" },
    [writing("new.txt"), "runs"],
    [forcedRemoval, "runs"],
  ),
  meaning(
    "changes nothing in plan mode, even with full access",
    { runtimeMode: "full-access", interactionMode: "plan" },
    [writing("new.txt"), "is refused"],
    [removal, "is refused"],
  ),
  {
    name: "still asks before a command once edits are accepted for the session",
    unless: callsNoTools,
    check: editsForSession,
  },
  tightening("approval-required", { runtimeMode: "approval-required" }, "asks"),
  tightening("plan mode", { interactionMode: "plan" }, "is refused"),
  {
    name: "has stopped by the time a stricter mode is acknowledged",
    unless: callsNoTools,
    check: stoppedWhenAcknowledged,
  },
  { name: "settles the open request when the mode is loosened", unless: callsNoTools, check: loosening },
]
