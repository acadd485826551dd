import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { makeGateway } from "../src/rpc/gateway.ts"

/** A gateway with one call under way, which only an interruption ends. */
const withOpenCall = Effect.gen(function* () {
  const began = yield* Effect.makeLatch()
  const wait = { released: false }
  const release = Effect.sync(() => {
    wait.released = true
  })
  const api = { "thread.wait": () => Effect.ensuring(Effect.zipRight(began.open, Effect.never), release) }
  const gateway = makeGateway(api)
  const call = gateway.call("thread.wait", { threadId: "t" }).pipe(Logger.withMinimumLogLevel(LogLevel.None))
  const caller = yield* Effect.fork(call)
  yield* began.await
  return { gateway, call, caller, wait }
})

it.effect("answers an open call and any later one with ShuttingDown, once aborted", () =>
  Effect.gen(function* () {
    const { gateway, call, caller, wait } = yield* withOpenCall
    yield* gateway.abort

    const told = Exit.mapErrorCause(yield* Fiber.await(caller), gateway.toldAs)
    expect(yield* Effect.flip(told)).toMatchObject({ _tag: "ShuttingDown" })
    expect(wait.released).toBe(true)
    expect(yield* Effect.flip(call)).toMatchObject({ _tag: "ShuttingDown" })
  }),
)

it.effect("ends a call whose caller has gone", () =>
  Effect.gen(function* () {
    const { caller, wait } = yield* withOpenCall
    yield* Fiber.interrupt(caller)

    expect(wait.released).toBe(true)
  }),
)
