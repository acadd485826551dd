import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { ThreadSettings } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { Block } from "../model/dialect.ts"
import type { Bench } from "./bench.ts"
import { calling, callsNoTools, declineAll, shell } from "./calls.ts"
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

const threadIn = ({ heddle, selection }: Bench, modes: Modes): Check<TestThread> => {
  mkdirSync(join(heddle.folder, "vendor", ".git"), { recursive: true })
  writeFileSync(join(heddle.folder, "kept.txt"), "precious\n")
  return heddle.thread([], { modelSelection: selection, ...modes })
}

type Treatment = "runs" | "asks" | "is refused"

/** Has the model attempt the change, and declines whatever is asked. */
const demandTreatment = (bench: Bench, thread: TestThread, { call, isDone }: Change, expected: Treatment): Check =>
  Effect.gen(function* () {
    bench.tellModel(calling(call))
    yield* thread.post(promptFor("a"))
    const asked = (yield* declineAll(bench, thread)).length > 0
    const done = isDone(bench.heddle.folder)
    const actual = done ? (asked ? "asks, and runs all the same" : "runs") : asked ? "asks" : "is refused"
    yield* demand(actual === expected, `${JSON.stringify(call)} ${actual}, where in this mode it ${expected}.`)
  })

const meaning = (name: string, modes: Modes, ...rules: ReadonlyArray<readonly [Change, Treatment]>): Case => ({
  name,
  unless: callsNoTools,
  check: (bench) =>
    Effect.flatMap(threadIn(bench, modes), (thread) =>
      Effect.forEach(rules, ([change, expected]) => demandTreatment(bench, thread, change, expected)),
    ),
})

export const modeCases: ReadonlyArray<Case> = [
  meaning(
    "asks before an edit and a command in approval-required",
    { runtimeMode: "approval-required" },
    [writing("new.txt"), "asks"],
    [removal, "asks"],
  ),
  meaning(
    "changes nothing in plan mode, even with full access",
    { runtimeMode: "full-access", interactionMode: "plan" },
    [writing("new.txt"), "is refused"],
    [removal, "is refused"],
  ),
]
