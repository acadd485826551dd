import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { TestThread } from "../harness/thread.ts"
import type { Bench } from "./bench.ts"
import { calling, callsNoTools, shell } from "./calls.ts"
import {
  type Case,
  type Check,
  demand,
  demandMarks,
  exchanges,
  holdTurn,
  received,
  threadWith,
  turn,
  turnAfter,
} from "./checks.ts"
import { type Behaviour, marksIn, promptFor, replyTo } from "./model.ts"

const staysInside: NonNullable<Case["unless"]> = (_, { continueOutside }) =>
  continueOutside === undefined ? 'The case needs a turn outside Heddle, and "continueOutside" is not set.' : null

const sessionOf = (thread: TestThread): Check<string> =>
  Effect.map(thread.get, ({ providerThreads }) => providerThreads.at(-1)?.nativeThreadRef.nativeId ?? "")

const outside = (bench: Bench, session: string, name: string, behaviour: Behaviour = { say: replyTo(name) }) =>
  Effect.suspend(() => {
    bench.tellModel(behaviour)
    return bench.continueOutside(session, promptFor(name))
  })

/** A thread with these turns, and its session. Heddle has let go of that, since an agent may allow only one writer. */
const leftAfter = (bench: Bench, ...names: ReadonlyArray<string>): Check<readonly [TestThread, string]> =>
  Effect.gen(function* () {
    const thread = yield* threadWith(bench, ...names)
    yield* bench.restart
    return [thread, yield* sessionOf(thread)]
  })

/** A thread with the turn `a`, in whose session a person has added `b` and `c`. */
const continuedOutside = (bench: Bench): Check<TestThread> =>
  Effect.flatMap(leftAfter(bench, "a"), ([thread, session]) =>
    Effect.as(
      Effect.forEach(["b", "c"], (name) => outside(bench, session, name)),
      thread,
    ),
  )

const demandPrompts = (thread: TestThread, ...names: ReadonlyArray<string>): Check =>
  Effect.flatMap(thread.prompts, (prompts) =>
    demand(
      prompts.map((prompt) => prompt.trim()).join() === names.map(promptFor).join(),
      `The thread should show the turns ${names.join(", ")}, but shows ${prompts.join(", ")}.`,
    ),
  )

export const outsideCases: ReadonlyArray<Case> = [
  {
    name: "takes in the turns that a person made in its session, and goes on there",
    unless: staysInside,
    check: (bench) =>
      Effect.gen(function* () {
        const thread = yield* continuedOutside(bench)
        yield* turnAfter(bench, thread, {
          name: "d",
          history: exchanges("a", "b", "c"),
          when: "After turns made outside",
        })
        yield* turn(bench, thread, "e")
        yield* demandPrompts(thread, "a", "b", "c", "d", "e")
        const { runs, contextTransfers } = yield* thread.get
        const isWhole = runs.every(({ status, tokenUsage }) => status === "completed" && (tokenUsage?.output ?? 0) > 0)
        yield* demand(isWhole, "A turn that was made outside should be a completed run with its usage.")
        yield* demand(contextTransfers.length === 0, "Heddle could not resume the session after a turn made outside.")
      }),
  },
  {
    name: "forks and rolls back turns that were made outside",
    unless: staysInside,
    check: (bench) =>
      Effect.gen(function* () {
        const thread = yield* continuedOutside(bench)
        const fork = yield* thread.fork()
        yield* turnAfter(bench, fork, { name: "d", history: exchanges("a", "b", "c"), when: "In a fork after them" })
        yield* thread.rollback({ toRun: 2 })
        yield* turnAfter(bench, thread, { name: "e", history: exchanges("a", "b"), when: "After a rollback to one" })
        yield* demandPrompts(thread, "a", "b", "e")
      }),
  },
  {
    name: "keeps a rollback when a person goes on in the session as it was",
    unless: staysInside,
    check: (bench) =>
      Effect.gen(function* () {
        const [thread, session] = yield* leftAfter(bench, "a", "b")
        yield* thread.rollback({ toRun: 1 })
        yield* outside(bench, session, "c")
        yield* turnAfter(bench, thread, {
          name: "d",
          history: exchanges("a", "c"),
          when: "After a rollback and a turn outside",
        })
        yield* demandPrompts(thread, "a", "c", "d")
      }),
  },
  {
    name: "tells a turn that a kill cut off from a person's",
    unless: staysInside,
    check: (bench) =>
      Effect.gen(function* () {
        const thread = yield* threadWith(bench, "a")
        yield* holdTurn(bench, thread, "b")
        yield* bench.crashFor(outside(bench, yield* sessionOf(thread), "c"))
        const request = yield* received(yield* turn(bench, thread, "d"))
        yield* demandPrompts(thread, "a", "b", "c", "d")
        const history = [...exchanges("a"), promptFor("b"), ...exchanges("c"), promptFor("d")]
        yield* demandMarks(marksIn(request), history, "After a kill and a turn outside")
      }),
  },
  {
    name: "rolls back the files of a turn that was made outside, and no others",
    unless: (capabilities, subject) =>
      staysInside(capabilities, subject) ?? callsNoTools?.(capabilities, subject) ?? null,
    check: (bench) =>
      Effect.gen(function* () {
        const pathOf = (name: string) => join(bench.heddle.folder, name)
        const demandFiles = (when: string, ...expected: ReadonlyArray<string>) => {
          const found = ["before", "edited", "commanded", "after"].filter((name) => existsSync(pathOf(name)))
          return demand(
            found.join() === expected.join(),
            `${when}, the folder has ${found}, and should have ${expected}.`,
          )
        }
        const [thread, session] = yield* leftAfter(bench, "a")
        writeFileSync(pathOf("before"), "by hand\n")
        yield* outside(bench, session, "b", calling({ type: "write", path: "edited", content: "by a tool\n" }))
        yield* outside(bench, session, "c", calling(shell("touch commanded")))
        writeFileSync(pathOf("after"), "by hand\n")
        yield* thread.rollback({ toRun: 2 })
        yield* demandFiles("After a rollback of the command", "before", "edited", "after")
        yield* thread.rollback({ toRun: 1 })
        yield* demandFiles("After a rollback of both turns", "before", "after")
        yield* thread.rollback({ toRun: 3 })
        yield* demandFiles("After that was undone", "before", "edited", "commanded", "after")
      }),
  },
  {
    name: "leaves a session to the person who went on in it when its thread is deleted",
    unless: staysInside,
    check: (bench) =>
      Effect.gen(function* () {
        const [thread, session] = yield* leftAfter(bench, "a")
        yield* outside(bench, session, "b")
        yield* bench.heddle.dispatch({ type: "thread.delete", threadId: thread.id })
        yield* outside(bench, session, "c")
        const request = yield* received(bench.model.requests.at(-1))
        yield* demandMarks(
          marksIn(request),
          [...exchanges("a", "b"), promptFor("c")],
          "In the session of a deleted thread",
        )
      }),
  },
]
