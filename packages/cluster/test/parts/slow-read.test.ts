import { expect, it } from "@effect/vitest"
import { engineLayer, Heddle } from "@heddle/core"
import { scratchFolder } from "@heddle/testkit"
import { createDatabase } from "@heddle/testkit/postgres"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { inject } from "vitest"
import { Database, SqlExecutor } from "../../../core/src/store/Database.ts"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"

it.scopedLive("sends no misplaced text when a reply ends while a new subscriber's thread is being read", () =>
  Effect.gen(function* () {
    const url = yield* Effect.promise(() => createDatabase(inject("postgres")))
    const database = Context.get(yield* Layer.build(postgresLayer({ url, role: "alone" })), Database)
    const duringNextRead = []
    const slowed = (executor) => ({
      ...executor,
      run: (statement) =>
        Effect.tap(
          executor.run(statement),
          () => statement.compile()[0].includes("FROM threads") && duringNextRead.pop(),
        ),
    })
    const read = (query) => database.read(Effect.updateService(query, SqlExecutor, slowed))
    const puppet = yield* makePuppet()
    const { providers, kill } = yield* puppet.providers
    const store = Layer.succeed(Database, { ...database, read })
    const api = Context.get(yield* Layer.build(engineLayer({ data: yield* scratchFolder, store, providers })), Heddle)
    yield* Effect.addFinalizer(() => kill)

    const threadId = "t"
    yield* api.dispatch({ type: "thread.create", commandId: "1", threadId, modelSelection: { instanceId: "puppet" } })
    yield* api.dispatch({ type: "message.dispatch", commandId: "2", threadId, text: "Count" })
    const { channel } = yield* puppet.nextTurn
    yield* channel.start("reply", { type: "assistant_message", text: "" })
    yield* channel.delta("reply", "One")
    const finish = channel.finish("reply", { type: "assistant_message", text: "One two" })
    duringNextRead.push(
      Effect.flatMap(Effect.forkDaemon(Effect.zipRight(channel.delta("reply", " two"), finish)), Fiber.join),
    )

    const frames = yield* api["thread.subscribe"]({ threadId }).pipe(
      Stream.takeUntil(({ event }) => event?.type === "item.finished"),
      Stream.runCollect,
    )
    expect([...frames].map(({ type }) => type)).toEqual(["snapshot", "synchronized", "event"])
  }),
)
