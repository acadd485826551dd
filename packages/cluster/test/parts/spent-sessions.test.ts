import { expect, it } from "@effect/vitest"
import { engineLayer, Heddle, type Removal } from "@heddle/core"
import { echoProvider } from "@heddle/providers/echo"
import { scratchFolder } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import { openOnPostgres } from "../../src/open.ts"
import { freshDatabase, sql } from "../postgres/world.ts"

it.scopedLive("asks the other runners for a deleted thread's session that its own runner does not have", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const asked = yield* Queue.unbounded<ReadonlyArray<string>>()
    const runner = (removal: Removal) =>
      Effect.gen(function* () {
        const removeSessions = (ids) => Effect.as(Queue.offer(asked, ids), new Map(ids.map((id) => [id, removal])))
        const cluster = { address: { host: "127.0.0.1", port: 0 }, drain: 0 }
        const { engineOptions } = yield* openOnPostgres({ url, cluster })
        const providers = [{ ...echoProvider, removeSessions }]
        const services = yield* Layer.build(engineLayer({ ...engineOptions, data: yield* scratchFolder, providers }))
        return Context.get(services, Heddle)
      })

    yield* Effect.gen(function* () {
      const api = yield* runner("absent")
      const threadId = "t"
      yield* api.dispatch({ type: "thread.create", commandId: "a", threadId, modelSelection: { instanceId: "echo" } })
      yield* api.dispatch({ type: "message.dispatch", commandId: "b", threadId, text: "hello" })
      yield* api["thread.wait"]({ threadId })
      yield* api.dispatch({ type: "thread.delete", commandId: "c", threadId })
    }).pipe(Effect.scoped)
    const sessions = yield* Queue.take(asked)
    expect(sessions).toHaveLength(1)

    // The others leave a session to its own runner for a minute.
    yield* sql(url, "UPDATE spent_sessions SET at = at - 60000")
    yield* runner("removed")
    expect(yield* Queue.take(asked)).toEqual(sessions)
  }),
)
