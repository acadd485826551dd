import { Sharding } from "@effect/cluster/Sharding"
import { expect, it } from "@effect/vitest"
import { HeddleRpcs, WaitTimedOut } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/TestClock"
import { Moved, ThreadEntity } from "../../src/runners/protocol.ts"
import { makeAsk, routedApi } from "../../src/runners/routing.ts"

/** Makes the request of a runner that answers pings so, and gives its outcome after some time. */
const outcomeAfter = (time, ping, request) =>
  Effect.gen(function* () {
    const sharding = { makeClient: () => Effect.succeed(() => ({ ping: () => ping })) }
    const ask = yield* Effect.provideService(
      makeAsk("20 seconds", () => undefined),
      Sharding,
      sharding,
    )
    const asking = yield* Effect.fork(Effect.merge(ask("t", request)))
    yield* TestClock.adjust(time)
    return yield* Fiber.join(asking)
  })

it.scoped("asks again when the thread has moved, or its entity has closed", () =>
  Effect.gen(function* () {
    const answers = [new Moved(), Effect.interrupt, Effect.succeed("done")]
    expect(yield* outcomeAfter("1 second", Effect.void, () => answers.shift())).toBe("done")
  }),
)

it.scoped("waits for a long call while its runner answers pings", () =>
  Effect.gen(function* () {
    const long = () => Effect.delay(Effect.succeed("done"), "10 minutes")
    expect(yield* outcomeAfter("10 minutes", Effect.void, long)).toBe("done")
  }),
)

it.scoped("gives up on a thread whose runner answers nothing", () =>
  Effect.gen(function* () {
    const outcome = yield* outcomeAfter("54 seconds", Effect.never, () => Effect.never)
    expect(outcome).toMatchObject({ _tag: "RunnerUnreachable", threadId: "t" })
  }),
)

/** The API of a runner whose threads are all at this owner. */
const apiOver = (owner, api = { dispatch: null }) =>
  makeAsk("20 seconds", () => undefined).pipe(
    Effect.provideService(Sharding, {
      makeClient: () => Effect.succeed(() => ({ ping: () => Effect.never, ...owner })),
    }),
    Effect.map((ask) => routedApi({ api }, ask)),
  )

it.scoped("keeps a thread's commands in order while it moves, and holds up no other thread's", () =>
  Effect.gen(function* () {
    const applied = []
    const refusals = [new Moved()]
    const api = yield* apiOver({
      dispatch: ({ input: { commandId } }) => refusals.pop() ?? Effect.sync(() => applied.push(commandId)),
    })
    const send = (threadId, commandId) => Effect.fork(api.dispatch({ threadId, commandId }))
    const sent = yield* Effect.all([send("t", "first"), send("t", "second"), send("u", "other")])
    yield* TestClock.adjust("1 second")
    yield* Fiber.joinAll(sent)
    expect(applied).toEqual(["other", "first", "second"])
  }),
)

it.scoped("gives up on the commands that wait their turn as soon as on the first", () =>
  Effect.gen(function* () {
    const api = yield* apiOver({ dispatch: () => Effect.never })
    const send = Effect.fork(Effect.flip(api.dispatch({ threadId: "t" })))
    const sent = yield* Effect.all([send, send])
    yield* TestClock.adjust("54 seconds")
    expect(yield* Fiber.joinAll(sent)).toMatchObject([{ _tag: "RunnerUnreachable" }, { _tag: "RunnerUnreachable" }])
  }),
)

it.scoped("routes a method that it has never heard of by the thread that its input names", () =>
  Effect.gen(function* () {
    const api = yield* apiOver(
      { "new.method": () => Effect.succeed("there") },
      { "new.method": () => Effect.succeed("here") },
    )
    const inputs = [{ threadId: "t" }, { sourceThreadId: "t" }, { projectId: "p" }]

    expect(yield* Effect.forEach(inputs, api["new.method"])).toEqual(["there", "there", "here"])
    expect([...ThreadEntity.protocol.requests.keys()]).toEqual(expect.arrayContaining([...HeddleRpcs.requests.keys()]))
  }),
)

it.scoped("ends a wait in time while its thread has no runner, as the store says by then", () =>
  Effect.gen(function* () {
    const inStore = ({ threadId, timeoutMs }) => {
      const timedOut = new WaitTimedOut({ threadId, field: "timeoutMs", message: `after ${timeoutMs}` })
      return threadId === "ends" && timeoutMs === 0
        ? Effect.succeed({ status: "idle" })
        : Effect.delay(timedOut, timeoutMs)
    }
    const api = yield* apiOver({ "thread.wait": () => Effect.never }, { "thread.wait": inStore })
    const wait = (threadId) => Effect.fork(Effect.merge(api["thread.wait"]({ threadId, timeoutMs: 500 })))
    const waits = yield* Effect.forEach(["ends", "stays"], wait)
    yield* TestClock.adjust(500)

    expect(yield* Fiber.joinAll(waits)).toMatchObject([{ status: "idle" }, { message: "after 500" }])
  }),
)
