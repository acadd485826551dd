import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { AgentRequest } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { awaitProjection } from "../harness/steps.ts"
import type { TestThread } from "../harness/thread.ts"
import type { Block } from "../model/dialect.ts"
import type { Script } from "../model/script.ts"
import type { Bench } from "./bench.ts"
import type { Case, Check } from "./checks.ts"
import { promptFor, replyTo } from "./model.ts"

export type Unless = NonNullable<Case["unless"]>

export const callsNoTools: Unless = (_, { callsTools }) =>
  callsTools === true ? null : 'The case needs tool calls, and "callsTools" is not set.'

export const shell = (command: string): Block => ({ type: "shell", command })

/** A model that makes these calls after each prompt, one a request, and then replies. */
export const calling =
  (...calls: ReadonlyArray<Block>): Script =>
  ({ messages }) => {
    const sincePrompt = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1)
    const made = sincePrompt.filter(({ role }) => role === "tool").length
    return { blocks: [calls[made] ?? { type: "text", text: replyTo("calls") }] }
  }

/** For a command or a hook, which can tell in no other way that it has begun. */
export const untilFile = (path: string): Effect.Effect<unknown> =>
  Effect.repeat(
    Effect.promise(() => sleep(10)),
    { until: () => existsSync(path) },
  )

/** Waits until the thread asks for something. It gives undefined if the thread's runs end first. */
export const nextRequest = ({ heddle }: Bench, { id: threadId }: TestThread): Check<AgentRequest | undefined> =>
  awaitProjection(heddle.api, threadId, ({ thread }) => thread.status !== "running").pipe(
    Effect.zipRight(heddle.api["requests.list"]({ threadId })),
    Effect.map(({ requests }) => requests[0]),
  )

/** Declines every request until the thread's runs have ended, and gives the kinds of those requests. */
export const declineAll = (bench: Bench, thread: TestThread): Check<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const request = yield* nextRequest(bench, thread)
    if (request === undefined) return []
    yield* thread.respond("decline")
    return [request.kind, ...(yield* declineAll(bench, thread))]
  })

/** Starts a turn with full access, and does something while its agent is in a command. The model then makes `later` calls. */
export const inCommand = (
  bench: Bench,
  meanwhile: (thread: TestThread) => Check<unknown>,
  ...later: ReadonlyArray<Block>
): Check<TestThread> =>
  Effect.gen(function* () {
    const { heddle, selection } = bench
    const thread = yield* heddle.thread([], { modelSelection: selection, runtimeMode: "full-access" })
    bench.tellModel(calling(shell("until test -e go; do sleep 0.05; done"), ...later))
    yield* thread.post(promptFor("a"))
    yield* heddle.steps({ type: "await_item", threadId: thread.id, itemType: "tool_call" })
    yield* meanwhile(thread)
    writeFileSync(join(heddle.folder, "go"), "")
    return thread
  })
