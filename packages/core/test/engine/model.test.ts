import { expect, it } from "@effect/vitest"
import { type HeddleApi, type Item, type Run, ThreadProjection, type VisibleItem } from "@heddle/contracts"
import { scratchFolder, seededChoices, testThread } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { engineLayer, Heddle } from "../../src/engine/layer.ts"
import { rebuildStore } from "../../src/maintenance/verify.ts"
import { storeOf } from "../store/access.ts"
import {
  addCompaction,
  addTurn,
  expectedStatuses,
  expectedView,
  forkOf,
  type ModelThread,
  rootThread,
} from "./model.ts"
import { onEcho, startWorld, type World } from "./world.ts"

/** `HEDDLE_SEEDS=200` searches further. A failure's title names its seed. */
const SEEDS = Number(process.env.HEDDLE_SEEDS ?? 4)
const STEPS = 80

const labelOf = (item: Item): string | null => {
  if (item.type === "fork") return `fork to ${item.targetThreadId}`
  if (item.type === "compaction") return item.summary
  return "text" in item ? item.text : item.type
}

const pagedItems = (api: HeddleApi, threadId: string, limit: number) =>
  Effect.gen(function* () {
    const rows: Array<VisibleItem> = []
    for (;;) {
      const { items, total } = yield* api["thread.items"]({ threadId, limit, before: rows[0]?.position })
      expect(items).toHaveLength(Math.min(limit, total - rows.length))
      if (items.length === 0) return rows
      rows.unshift(...items)
    }
  })

const pagedRuns = (api: HeddleApi, threadId: string, limit: number) =>
  Effect.gen(function* () {
    const rows: Array<Run> = []
    for (;;) {
      const { runs } = yield* api["thread.runs"]({ threadId, limit, before: rows[0]?.ordinal })
      expect(runs.length).toBeLessThanOrEqual(limit)
      if (runs.length === 0) return rows
      rows.unshift(...runs)
    }
  })

/** Every way of reading the thread agrees with the model. */
const check = (api: HeddleApi, thread: ModelThread, pageSize: number) =>
  Effect.gen(function* () {
    const threadId = thread.id
    const { visibleItemCount } = yield* api["thread.wait"]({ threadId })
    const projection = yield* api["thread.get"]({ threadId })
    const { visibleTurnItems, runs } = projection

    expect(
      visibleTurnItems.map(({ position, visibility, item }) => ({ position, label: labelOf(item), visibility })),
    ).toEqual(expectedView(thread))
    expect(runs.map(({ status }) => status)).toEqual(expectedStatuses(thread))
    expect(visibleItemCount).toBe(visibleTurnItems.length)
    expect(yield* pagedItems(api, threadId, pageSize)).toEqual(visibleTurnItems)
    expect(yield* pagedRuns(api, threadId, pageSize)).toEqual(runs)
    return projection
  })

/** Does one random thing to both the engine and the model, and gives the thread that it wrote. */
const makeActor = (heddle: World, threads: Array<ModelThread>, choose: (bound: number) => number) => {
  const pick = <A>(values: ReadonlyArray<A>): A => values[choose(values.length)] ?? expect.unreachable()
  const rolledBackFrom = new Map<ModelThread, ModelThread["now"]>()

  return (step: number) =>
    Effect.gen(function* () {
      // The newest thread is favoured, so that paths grow deep and pass through several forks.
      const thread = pick(choose(2) === 0 ? threads : threads.slice(-1))
      const threadId = thread.id
      const action = pick([
        ...Array<string>(9).fill("turn"),
        "compact",
        "fork",
        "fork",
        "rollback",
        "rollback",
        "undo",
        "undo",
        "restart",
        "crash",
      ])
      const checkpoints = [...thread.checkpoints]
      const undo = checkpoints.find(([, conversation]) => conversation === rolledBackFrom.get(thread))
      const [checkpointId, there] = action === "undo" && undo !== undefined ? undo : pick(checkpoints)

      if (action === "restart" || action === "crash") yield* heddle.steps({ type: action })
      else if (action === "rollback" || action === "undo") {
        yield* heddle.dispatch({ type: "checkpoint.rollback", threadId, checkpointId })
        rolledBackFrom.set(thread, thread.now)
        thread.now = there
      } else if (action === "fork") {
        const sourcePoint = choose(2) === 0 ? undefined : ({ type: "checkpoint", checkpointId } as const)
        const fork = forkOf(thread, `fork-${step}`, sourcePoint === undefined ? thread.now : there)
        yield* heddle.dispatch({ type: "thread.fork", sourceThreadId: threadId, targetThreadId: fork.id, sourcePoint })
        threads.push(fork)
        return fork
      } else if (action === "compact" && thread.now.runIds.length > 0) {
        yield* heddle.dispatch({ type: "compact", threadId })
        addCompaction(thread)
      } else {
        yield* testThread(heddle, threadId).post(`turn ${step}`)
        addTurn(thread, `turn ${step}`)
      }
      return thread
    })
}

it.scoped.each(Array.from({ length: SEEDS }, (_, index) => `seed ${index + 1}`))(
  "random turns, forks, rollbacks, compactions and restarts agree with a plain model: %s",
  (seed) =>
    Effect.gen(function* () {
      const choose = seededChoices(seed)
      const heddle = yield* startWorld()
      yield* heddle.thread([], onEcho)
      const threads = [rootThread("source")]
      const act = makeActor(heddle, threads, choose)

      const seen: Array<ThreadProjection> = []
      for (let step = 0; step < STEPS; step++) {
        const written = yield* act(step)
        seen.push(yield* check(heddle.api, written, 1 + choose(7)))
      }
      for (const then of seen) {
        const { id: threadId, sequence: atSequence } = then.thread
        expect(yield* heddle.api["thread.get"]({ threadId, atSequence })).toEqual(then)
      }
      const finals = yield* Effect.forEach(threads, (thread) => check(heddle.api, thread, 5))
      for (const projection of finals) Schema.validateSync(ThreadProjection)(projection)

      yield* heddle.verify
      const data = yield* scratchFolder
      const { writer: store } = yield* storeOf(heddle).copy
      yield* rebuildStore(store)
      const rebuilt = Context.get(yield* Layer.build(engineLayer({ data, store, providers: [] })), Heddle)
      expect(yield* Effect.forEach(threads, (thread) => check(rebuilt, thread, 5))).toEqual(finals)
      expect(yield* rebuilt["shell.get"]({})).toEqual(yield* heddle.api["shell.get"]({}))
    }),
)
