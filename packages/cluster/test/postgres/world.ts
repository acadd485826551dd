import { createDatabase, runSql } from "@heddle/testkit/postgres"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { inject, onTestFinished } from "vitest"
import type { Events } from "../../../core/src/domain/decision.ts"
import type { ThreadState } from "../../../core/src/domain/thread.ts"
import { project } from "../../../core/src/projection/project.ts"
import { Database, query, type Transaction } from "../../../core/src/store/Database.ts"
import { appendEvents } from "../../../core/src/store/log/events.ts"
import { applyChanges } from "../../../core/src/store/views/changes.ts"
import { created, settings } from "../../../core/test/domain/spec.ts"
import { type PostgresOptions, postgresLayer } from "../../src/postgres/layer.ts"

export const sql = (url: string, text: string) => Effect.promise(() => runSql(url, text))

/** The URL of an empty database on the shared server, until the scope closes. */
export const freshDatabase = Effect.acquireRelease(
  Effect.promise(() => createDatabase(inject("postgres"))),
  (url) => sql(inject("postgres"), `DROP DATABASE ${new URL(url).pathname.slice(1)} WITH (FORCE)`),
)

/** The same, until the test ends. */
export const databaseForTest = (): Promise<string> => {
  const scope = Effect.runSync(Scope.make())
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  return Effect.runPromise(Scope.extend(freshDatabase, scope))
}

/** Open until the scope closes. */
export const openStore = (options: PostgresOptions) =>
  Effect.map(Layer.build(postgresLayer(options)), Context.get(Database))

/** Why the store cannot be opened. */
export const refusalOf = (options: PostgresOptions) => Effect.flip(Effect.scoped(openStore(options)))

/** Asks again until the query gives a row. */
export const untilRow = (url: string, text: string) =>
  Effect.repeat(sql(url, text), { until: (rows) => rows.length > 0 })

export const untilBlocked = (url: string) =>
  untilRow(url, "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")

/** What the engine writes for these events. */
export const storing = (threadId: string, events: Events, before: ThreadState | null = null) => {
  const log = events.map((event, index) => {
    const sequence = (before?.sequence ?? 0) + index + 1
    return { threadId, sequence, version: 1, at: new Date().toISOString(), ...event }
  })
  return Effect.zipRight(appendEvents(log), applyChanges(project(before, log).changes))
}

export const creating = (threadId: string, projectId: string | null = null) =>
  storing(threadId, [created({ rootThreadId: threadId, settings: { ...settings, projectId } })])

/** Leaves a write open once the server has run its work. Gives the effect that commits it. */
export const heldOpen = (write: Transaction, work) =>
  Effect.gen(function* () {
    const [done, released] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
    const answered = query((sql) => sql`SELECT 1`)
    const writing = yield* Effect.forkScoped(write(Effect.all([work, answered, done.open, released.await])))
    yield* Effect.addFinalizer(() => released.open)
    yield* done.await
    return Effect.zipRight(released.open, Fiber.join(writing))
  })
