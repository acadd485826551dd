import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { engineLayer, Heddle } from "@heddle/core"
import { scratchFolder } from "@heddle/testkit"
import { createDatabase, runSql } from "@heddle/testkit/postgres"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { inject } from "vitest"
import { makeKeyedLock } from "../../../core/src/keyedLock.ts"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { makeClaims } from "../../src/runners/claims.ts"
import { ownThread } from "../../src/runners/entity.ts"

const threadId = "t"

/** A runner that believes it has the thread's shard, whatever the lease says. */
const runner = (url, name, drain) =>
  Effect.gen(function* () {
    const postgres = yield* Layer.build(postgresLayer({ url, role: "runner" }))
    const claims = yield* Effect.provide(makeClaims(name), postgres)
    const puppet = yield* makePuppet()
    const { providers, kill } = yield* puppet.providers
    const sessionClosed = yield* Effect.makeLatch()
    puppet.quirks.onClose = sessionClosed.open
    let engine = null
    const sharing = {
      fence: claims.fence,
      owns: claims.holds,
      join: (local) => {
        engine = local
        return Effect.succeed(local.api)
      },
    }
    const data = join(yield* scratchFolder, "data")
    const store = Layer.succeedContext(postgres)
    const api = Context.get(yield* Layer.build(engineLayer({ data, store, providers, sharing })), Heddle)
    const entity = yield* Effect.acquireRelease(Scope.make(), (scope) =>
      Effect.zipRight(kill, Scope.close(scope, Exit.void)),
    )
    const handingOver = yield* Effect.makeLatch()
    const handOver = (...how) => Effect.zipRight(handingOver.open, engine.handOver(...how))
    const hurry = yield* Effect.makeLatch()
    const host = {
      engine: { ...engine, handOver },
      claims,
      lock: makeKeyedLock(),
      drain,
      hurried: hurry.await,
      onCutOff: () => {},
    }
    const owned = yield* Scope.extend(
      ownThread(host, threadId, "shard", () => true),
      entity,
    )
    const dispatch = (command) =>
      owned.use(() => api.dispatch({ threadId, commandId: crypto.randomUUID(), ...command }))
    return {
      api,
      puppet,
      dispatch,
      hurry: hurry.open,
      loseShard: Effect.zipRight(Effect.sync(owned.leave), handingOver.await),
      sessionClosed: sessionClosed.await,
      wake: owned.use(() => Effect.void),
      post: (text) => dispatch({ type: "message.dispatch", text }),
      /** Returns once the handover has begun, with the fiber that finishes it. */
      leave: Effect.zipLeft(Effect.fork(Scope.close(entity, Exit.void)), handingOver.await),
    }
  })

const twoRunners = (drain = "1 hour") =>
  Effect.gen(function* () {
    const url = yield* Effect.promise(() => createDatabase(inject("postgres")))
    const sql = (text) => Effect.promise(() => runSql(url, text))
    const [a, b] = [yield* runner(url, "a", drain), yield* runner(url, "b", drain)]
    yield* sql("INSERT INTO cluster_locks VALUES ('shard', 'a', 'infinity')")
    yield* a.dispatch({ type: "thread.create", modelSelection: { instanceId: "puppet" } })
    const thread = b.api["thread.get"]({ threadId })
    return {
      a,
      b,
      sql,
      thread,
      leaseToB: sql("UPDATE cluster_locks SET address = 'b'"),
      statuses: Effect.map(thread, ({ runs }) => runs.map(({ status }) => status)),
      notices: Effect.map(thread, ({ turnItems }) => turnItems.flatMap(({ code }) => code ?? [])),
    }
  })

const failureOf = (call) => Effect.map(Effect.flip(call), ({ _tag }) => _tag)

it.scopedLive("claims no thread without the lease on its shard, or once that has run out", () =>
  Effect.gen(function* () {
    const { b, sql } = yield* twoRunners()
    expect(yield* failureOf(b.wake)).toBe("Moved")
    yield* sql("UPDATE cluster_locks SET address = 'b', acquired_at = now() - interval '1 minute'")
    expect(yield* failureOf(b.wake)).toBe("Moved")
  }),
)

it.scopedLive("keeps a former owner from a thread that nobody has written to since", () =>
  Effect.gen(function* () {
    const { a, b, leaseToB, statuses } = yield* twoRunners()
    yield* leaseToB
    yield* b.wake
    expect(yield* failureOf(a.post("late"))).toBe("Moved")
    expect(yield* failureOf(a.post("later"))).toBe("Moved")
    expect(yield* statuses).toEqual([])
  }),
)

it.scopedLive("ends a cut-off run, starts the queue, and stops the former owner's agent at its next report", () =>
  Effect.gen(function* () {
    const { a, b, leaseToB, thread, statuses, notices } = yield* twoRunners()
    yield* a.post("first")
    yield* a.post("second")
    const stale = yield* a.puppet.nextTurn
    yield* stale.channel.start("reply", { type: "assistant_message", text: "" })
    yield* leaseToB
    yield* b.wake
    expect((yield* b.puppet.nextTurn).prompt.text).toBe("second")
    const before = yield* thread

    yield* stale.channel.finish("reply", { type: "assistant_message", text: "Too late" })
    yield* a.sessionClosed
    expect(yield* thread).toEqual(before)
    expect(yield* statuses).toEqual(["interrupted", "running"])
    expect(yield* notices).toContain("crashed")
  }),
)

it.scopedLive("lets a run finish before the handover, and leaves the queue to the next owner", () =>
  Effect.gen(function* () {
    const { a, b, leaseToB, statuses } = yield* twoRunners()
    yield* a.post("first")
    yield* a.post("second")
    const turn = yield* a.puppet.nextTurn
    const leaving = yield* a.leave
    expect(yield* failureOf(a.post("third"))).toBe("Moved")
    yield* turn.complete
    yield* Fiber.join(leaving)
    expect([yield* statuses, a.puppet.openSessions()]).toEqual([["completed", "queued"], 0])
    yield* Effect.zipRight(leaseToB, b.wake)
    expect(yield* statuses).toEqual(["completed", "running"])
  }),
)

const heedInterrupt = (turn) =>
  Effect.zipRight(turn.channel.interrupted, turn.end(Effect.succeed({ outcome: "interrupted", position: null })))

it.scopedLive("interrupts a run that outlasts the drain, and says why", () =>
  Effect.gen(function* () {
    const { a, statuses, notices } = yield* twoRunners(0)
    yield* a.post("first")
    const turn = yield* a.puppet.nextTurn
    yield* Fiber.join(yield* Effect.zipLeft(a.leave, heedInterrupt(turn)))
    expect([yield* statuses, yield* notices]).toEqual([["interrupted"], ["moved"]])
  }),
)

it.scopedLive("does not drain a run that waits for an answer, which could not reach it", () =>
  Effect.gen(function* () {
    const { a, statuses } = yield* twoRunners()
    yield* a.post("first")
    const turn = yield* a.puppet.nextTurn
    yield* Effect.fork(turn.channel.ask({ kind: "command", command: "ls" }))
    const asked = ({ event, requests }) => event?.type === "request.opened" || requests?.length > 0
    yield* Stream.runDrain(Stream.takeUntil(a.api["thread.subscribe"]({ threadId }), asked))
    yield* Fiber.join(yield* Effect.zipLeft(a.leave, heedInterrupt(turn)))
    expect(yield* statuses).toEqual(["interrupted"])
  }),
)

it.scopedLive("stops draining once the lease is another's", () =>
  Effect.gen(function* () {
    const { a, leaseToB, statuses } = yield* twoRunners()
    yield* a.post("first")
    yield* a.puppet.nextTurn
    yield* Fiber.join(yield* Effect.zipLeft(a.leave, leaseToB))
    expect([yield* statuses, a.puppet.openSessions()]).toEqual([["running"], 0])
  }),
)

it.scopedLive("cuts the drain short when it is hurried, and still stores the run's end", () =>
  Effect.gen(function* () {
    const { a, statuses, notices } = yield* twoRunners()
    yield* a.post("first")
    const turn = yield* a.puppet.nextTurn
    yield* Fiber.join(yield* Effect.zipLeft(a.leave, Effect.zipRight(a.hurry, heedInterrupt(turn))))
    expect([yield* statuses, yield* notices]).toEqual([["interrupted"], ["moved"]])
  }),
)

it.scopedLive("serves a thread again whose shard has come back to an entity that was never closed", () =>
  Effect.gen(function* () {
    const { a, statuses } = yield* twoRunners()
    yield* a.loseShard
    yield* a.post("first")
    expect(yield* statuses).toEqual(["running"])
  }),
)

it.scopedLive("claims a thread though a connection is lost meanwhile", () =>
  Effect.gen(function* () {
    const { b, sql, leaseToB } = yield* twoRunners()
    yield* leaseToB
    yield* sql(`
      CREATE SEQUENCE attempts;
      CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('attempts') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
        RETURN NULL;
      END $$;
      CREATE TRIGGER hang_up BEFORE INSERT ON claims EXECUTE FUNCTION hang_up()`)
    yield* b.wake
    expect(yield* sql("SELECT runner, last_value FROM claims, attempts")).toEqual([{ runner: "b", last_value: "2" }])
  }),
)

// As in the hour before the clocks go back, whose local times read as an hour later.
it.scopedLive("lets a lease run out whatever the time zone in which it was renewed", () =>
  Effect.gen(function* () {
    const { b, sql } = yield* twoRunners()
    yield* sql(`
      SET timezone = 'Etc/GMT-14';
      UPDATE cluster_locks SET address = 'b', acquired_at = now() - interval '1 minute';
      INSERT INTO cluster_runners (address, runner, last_heartbeat) VALUES ('b', '', now() - interval '1 minute')`)
    expect(yield* failureOf(b.wake)).toBe("Moved")
    expect(yield* sql("SELECT address FROM cluster_runners WHERE last_heartbeat > now()")).toEqual([])
  }),
)
