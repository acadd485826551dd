import { expect, it } from "@effect/vitest"
import { echoProvider } from "@heddle/providers/echo"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { vi } from "vitest"
import { startHarness } from "../../../testkit/src/harness/harness.ts"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { onEcho } from "../engine/world.ts"
import { openFile } from "../store/file.ts"

/** The transactions of one more `echo` turn in each of so many threads, beside an agent whose sessions can be read. */
const transactionsOfTurns = (threads: number) =>
  Effect.gen(function* () {
    const outside = { read: () => Effect.succeed(new Map()), price: () => null }
    const providers = Effect.map((yield* makePuppet()).providers, (life) => ({
      ...life,
      providers: [{ ...life.providers[0], outside }, echoProvider],
    }))
    const { api, data } = yield* startHarness({ root: yield* scratchFolder, instanceId: "puppet", providers })
    const inEach = (work) =>
      Effect.forEach(Array(threads).keys(), (index) => work(`thread ${index}`), { concurrency: "unbounded" })
    const turns = (commandId: string) =>
      inEach((threadId: string) =>
        Effect.zipRight(
          api.dispatch({ type: "message.dispatch", commandId, threadId, text: "hello" }),
          api["thread.wait"]({ threadId }),
        ),
      )
    yield* inEach((threadId: string) => api.dispatch({ type: "thread.create", commandId: "new", threadId, ...onEcho }))
    yield* turns("first")

    const spy = vi.spyOn(Object.getPrototypeOf((yield* openFile(data)).prepare("SELECT 1")), "run")
    yield* Effect.addFinalizer(() => Effect.sync(() => spy.mockRestore()))
    yield* turns("second")
    const count = (text: string) => spy.mock.contexts.filter(({ source }) => source === text).length
    return { reads: count("BEGIN"), writes: count("BEGIN IMMEDIATE") }
  })

it.scoped.each([1, 40])("a turn in each of %i threads takes one read and three writes in all", (threads) =>
  Effect.map(transactionsOfTurns(threads), (counts) => expect(counts).toEqual({ reads: 1, writes: 3 })),
)
