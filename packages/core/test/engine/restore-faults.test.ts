import { describe, expect, it } from "@effect/vitest"
import type { HeddleError } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { SnapshotError } from "../../src/workspace/Snapshots.ts"
import { storeOf } from "../store/access.ts"
import { type Files, startWithFiles } from "./folder.ts"
import { onEcho } from "./world.ts"

const STEPS = ["before its plan", "before its first write", "between two writes", "after its last write"] as const
type Step = (typeof STEPS)[number]

interface Fault {
  step: Step | null
  effect: Effect.Effect<void>
  lasts: boolean
  onStart: () => void
}

const broken = new SnapshotError({ message: "The disk is full. Make room." })
const original = { a: "0", b: "0" }
const edited = { a: "1", b: "1" }

/** A thread whose run has changed two files, on a folder that can break at each step of a restore. */
const start = Effect.gen(function* () {
  const fault: Fault = { step: null, effect: Effect.void, lasts: false, onStart: () => {} }
  const world = yield* startWithFiles((real) => {
    fault.onStart()
    let dead = false
    const pass = (step: Step, partly: Effect.Effect<unknown, SnapshotError> = Effect.void) =>
      Effect.suspend(() => {
        if (dead) return Effect.fail(broken)
        if (fault.step !== step) return Effect.void
        fault.step = null
        dead = fault.lasts
        return Effect.all([partly, fault.effect, broken])
      })
    return {
      plan: (...args) => Effect.zipRight(pass("before its plan"), real.plan(...args)),
      apply: (folder, step) => {
        const firstFile = Effect.flatMap(real.plan(folder, [step], { only: ["a"] }), ({ saved, target }) =>
          real.apply(folder, { from: saved, to: target }),
        )
        return pass("before its first write").pipe(
          Effect.zipRight(pass("between two writes", firstFile)),
          Effect.zipRight(real.apply(folder, step)),
          Effect.zipLeft(pass("after its last write")),
        )
      },
    }
  })
  const { heddle, thread } = world
  world.write(original)
  yield* world.edit(thread, edited)

  /** With `lasts`, this life of the engine never touches the folder again. */
  const breakAt = (step: Step, lasts = false, effect = Effect.void) =>
    void Object.assign(fault, { step, lasts, effect })

  /** Kills the engine at that step of the call. `meanwhile` happens before it starts again. */
  const crashAt = (step: Step, call: Effect.Effect<unknown, HeddleError>, meanwhile = () => {}) =>
    Effect.gen(function* () {
      const [reached, frozen] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
      breakAt(step, true, Effect.zipRight(reached.open, frozen.await))
      yield* Effect.zipRight(Effect.fork(call), reached.await)
      fault.onStart = () => {
        fault.onStart = () => {}
        meanwhile()
      }
      // The fork has read the database files by the time that it first waits.
      const crash = yield* Effect.fork(heddle.crash)
      yield* Effect.all([Effect.yieldNow(), frozen.open, Fiber.join(crash)])
    })

  const saved = Effect.suspend(() =>
    Effect.map(heddle.api["files.saved"]({ threadId: thread.id }), (page) => page.saved),
  )
  /** Writes back the oldest saved files. */
  const bringBack = Effect.flatMap(saved, (list) =>
    heddle.dispatch({ type: "files.restore", threadId: thread.id, savedId: list.at(-1)?.id ?? 0 }),
  )
  const state = Effect.map(thread.statuses, ([status]) => [status, world.files()])
  return { ...world, breakAt, crashAt, saved, bringBack, state, rollback: thread.rollback({ toRun: 0 }) }
})

describe("a rollback moves neither files nor head, and can be tried again,", () => {
  it.scoped.each(STEPS)("after a failure %s", (step) =>
    Effect.gen(function* () {
      const { breakAt, rollback, state } = yield* start
      breakAt(step)

      expect([(yield* Effect.flip(rollback))._tag, yield* state]).toEqual(["RestoreFailed", ["completed", edited]])
      expect(yield* Effect.zipRight(rollback, state)).toEqual(["rolled_back", original])
    }),
  )

  it.scoped.each(STEPS)("after a crash %s", (step) =>
    Effect.gen(function* () {
      const { crashAt, rollback, state, saved } = yield* start
      yield* crashAt(step, rollback)

      expect([yield* state, yield* saved]).toEqual([["completed", edited], []])
      expect(yield* Effect.zipRight(rollback, state)).toEqual(["rolled_back", original])
    }),
  )

  it.scoped.each([
    { what: "its intent", types: "'restore.started'" },
    { what: "its outcome", types: "'head.moved'" },
    { what: "its outcome or its revert", types: "'head.moved', 'restore.reverted'" },
  ])("when the store cannot take $what", ({ types }) =>
    Effect.gen(function* () {
      const { heddle, rollback, state } = yield* start
      const full = storeOf(heddle).failingInserts("events", `NEW.type IN (${types})`)
      const error = yield* Effect.scoped(Effect.zipRight(full, Effect.flip(rollback)))

      expect([error._tag, yield* state]).toEqual(["StorageFailed", ["completed", edited]])
      expect(yield* Effect.zipRight(rollback, state)).toEqual(["rolled_back", original])
    }),
  )
})

it.scoped.each(STEPS)("files.restore writes nothing, and keeps its saved files, after a crash %s", (step) =>
  Effect.gen(function* () {
    const { thread, write, files, crashAt, saved, bringBack } = yield* start
    write({ a: "person", b: "person" })
    yield* thread.rollback({ toRun: 0, force: true })
    yield* crashAt(step, bringBack)

    expect([files(), yield* saved]).toMatchObject([original, [{ cause: "rollback" }]])
    yield* bringBack
    expect(files()).toEqual({ a: "person", b: "person" })
  }),
)

describe("an edit to a half-restored folder can be brought back", () => {
  it.scoped.each<{ what: string; edit: Files; back: Files }>([
    { what: "a file that was restored", edit: { a: "person" }, back: { a: "person", b: "1" } },
    { what: "a file that was not reached", edit: { b: "person" }, back: { a: "1", b: "person" } },
    { what: "a folder in a file's place", edit: { a: null, "a/new": "person" }, back: { "a/new": "person", b: "1" } },
  ])("when it is $what", ({ edit, back }) =>
    Effect.gen(function* () {
      const { crashAt, rollback, write, files, state, saved, bringBack } = yield* start
      yield* crashAt("between two writes", rollback, () => write(edit))

      expect([yield* state, yield* saved]).toMatchObject([["completed", edited], [{ cause: "revert" }]])
      yield* bringBack
      expect(files()).toEqual(back)
    }),
  )

  it.scoped("when the file has come to be ignored", () =>
    Effect.gen(function* () {
      const { heddle, thread, crashAt, rollback, write, files, saved } = yield* start
      yield* crashAt("between two writes", rollback, () => write({ a: "person", ".gitignore": "a" }))
      const savedId = (yield* saved)[0]?.id ?? 0
      yield* heddle.dispatch({ type: "files.restore", threadId: thread.id, savedId, force: true })

      expect(files().a).toBe("person")
    }),
  )

  it.scoped.each(STEPS)("when the revert itself stops %s", (step) =>
    Effect.gen(function* () {
      const { heddle, breakAt, crashAt, rollback, write, files, state, saved, bringBack } = yield* start
      yield* crashAt("after its last write", rollback, () => {
        write({ a: "person" })
        breakAt(step, true)
      })
      yield* heddle.crash

      expect([yield* state, yield* saved]).toMatchObject([["completed", edited], [{ paths: ["a"] }]])
      yield* bringBack
      expect(files()).toEqual({ a: "person", b: "1" })
    }),
  )

  it.scoped("when the revert stops under a command that goes ahead regardless", () =>
    Effect.gen(function* () {
      const { heddle, thread, breakAt, crashAt, rollback, write, files, bringBack } = yield* start
      yield* crashAt("after its last write", rollback, () => breakAt("before its plan"))
      write({ a: "person" })
      breakAt("between two writes")
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, title: "Named" })
      yield* bringBack

      expect(files()).toEqual({ a: "person", b: "1" })
    }),
  )

  it.scoped("and stays in place for as long as the store cannot record its rescue", () =>
    Effect.gen(function* () {
      const { heddle, breakAt, rollback, write, files } = yield* start
      breakAt(
        "between two writes",
        false,
        Effect.sync(() => write({ a: "person" })),
      )
      yield* storeOf(heddle).failingInserts("events", "NEW.type <> 'restore.started'")
      yield* Effect.flip(rollback)

      expect(files().a).toBe("person")
    }),
  )
})

describe("a revert that comes late", () => {
  const leftOpen = Effect.gen(function* () {
    const world = yield* start
    const fork = yield* world.thread.fork()
    yield* world.crashAt("after its last write", world.rollback, () => world.breakAt("before its plan"))
    return { ...world, fork, turn: yield* world.heddle.begin(fork, "work") }
  })

  it.scoped("waits for another thread's run", () =>
    Effect.gen(function* () {
      const { thread, fork, turn, files } = yield* leftOpen
      expect((yield* Effect.flip(thread.post("next", onEcho))).message).toContain('thread "source-fork" is active')
      expect(files()).toEqual(original)
      yield* Effect.all([turn.complete, fork.idle, thread.send("next", onEcho)])

      expect(files()).toEqual(edited)
    }),
  )

  it.scoped("is not booked to a run that a crash cut off", () =>
    Effect.gen(function* () {
      const { heddle, fork, files } = yield* leftOpen
      yield* heddle.crash

      expect([files(), (yield* fork.get).checkpoints[1]?.files]).toEqual([edited, []])
    }),
  )
})
