import { expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import { testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { nextTurnOfEventLoop } from "../../src/eventLoop.ts"
import { project } from "../../src/projection/project.ts"
import { WORDS_PER_PIECE } from "../../src/search/snippet.ts"
import { appendEvents } from "../../src/store/log/events.ts"
import { SLICE } from "../../src/store/slices.ts"
import { applyChanges } from "../../src/store/views/changes.ts"
import { storeHistory } from "../cost/history.ts"
import { created, ended, event, queued, recorded } from "../domain/spec.ts"
import { storeOf } from "../store/access.ts"
import { onPuppet, reply, startWorld } from "./world.ts"

const threadId = "t"
const turns = 12 * SLICE
const everything = { threadId, limit: 20_000 }

const longThread = Effect.tap(startWorld(), (heddle) => storeHistory(storeOf(heddle), { turns }))

const begin = (call) => Effect.tap(Effect.fork(call), Effect.yieldNow())

it.scoped("a long read lets commands in, and shows the state in which it began", () =>
  Effect.gen(function* () {
    const heddle = yield* longThread
    const thread = testThread(heddle, threadId)
    heddle.puppet.quirks.contextWindow = 1000
    const { channel, complete } = yield* heddle.begin(thread, "go", onPuppet)
    yield* channel.start("open", reply("so far"))
    for (let index = 0; index < SLICE; index += 1) yield* channel.finish(`later${index}`, reply("later"))
    yield* Effect.fork(channel.ask({ kind: "command", command: "ls" }))
    yield* heddle.steps({ type: "await_run_status", threadId, ordinal: turns + 1, status: "waiting" })
    const { runId } = yield* thread.post("next")

    const reads = [
      thread.get,
      heddle.api["thread.items"](everything),
      heddle.api["thread.runs"](everything),
      heddle.api["events.read"](everything),
    ]
    const before = yield* Effect.all(reads)
    const reading = yield* Effect.forEach(reads, begin)
    yield* channel.finish("open", reply("whole"))
    yield* heddle.dispatch({ type: "run.interrupt", threadId, runId })
    yield* thread.respond("accept")

    expect(reading.map((fiber) => fiber.unsafePoll())).toEqual([null, null, null, null])
    expect(yield* Fiber.joinAll(reading)).toEqual(before)
    for (const [index, read] of reads.entries()) expect(yield* read).not.toEqual(before[index])
    expect(before[1].items.map(({ position }) => position)).toEqual([...Array(before[1].total).keys()])
    expect(before[2].runs).toEqual(before[0].runs)
    expect(before[3].events).toHaveLength(before[0].thread.sequence)
    yield* complete
  }),
)

it.scoped("a long read fails if its thread is deleted meanwhile", () =>
  Effect.gen(function* () {
    const heddle = yield* longThread
    const reading = yield* begin(heddle.api["thread.get"]({ threadId }))
    yield* heddle.dispatch({ type: "thread.delete", threadId })

    expect(yield* Effect.flip(Fiber.join(reading))).toMatchObject({ _tag: "ThreadNotFound" })
  }),
)

it.scoped("a context, a cost report and a search in a huge message give way to other work", () =>
  Effect.gen(function* () {
    const heddle = yield* longThread
    heddle.puppet.quirks.contextWindow = 1_000_000
    const { channel, complete } = yield* heddle.begin(testThread(heddle, threadId), "go", onPuppet)
    yield* channel.finish("huge", reply(`${"warp ".repeat(20 * WORDS_PER_PIECE - 1)}weft shuttle`))
    yield* complete
    const runId = "spender:run:1"
    const usage = event("usage.recorded", {
      runId,
      model: null,
      usage: tokenUsage({ input: 1 }),
      costPicoUsd: null,
      estimated: false,
    })
    const run = [queued(1, "turn_start", { runId }), event("run.started", { runId, parentRunId: null })]
    const log = recorded(
      [created({ rootThreadId: "spender" }), ...run, ...Array(turns).fill(usage), ended(0, { runId })],
      { threadId: "spender" },
    )
    yield* storeOf(heddle).writeBeside(Effect.all([appendEvents(log), applyChanges(project(null, log).changes)]))

    const givingWay = <A, E>(times: number, call: Effect.Effect<A, E>) =>
      Effect.gen(function* () {
        const other = yield* begin(Effect.repeatN(nextTurnOfEventLoop, times - 1))
        const answer = yield* call
        expect(other.unsafePoll()).not.toBeNull()
        return answer
      })
    expect((yield* givingWay(1, heddle.api["thread.context"]({ threadId }))).parts.length).toBeGreaterThan(turns)
    expect((yield* givingWay(10, heddle.api["cost.get"]({}))).total.tokenUsage.input).toBe(turns)
    // The phrase lies across two pieces of the text.
    const [{ snippet, matches }] = (yield* givingWay(10, heddle.api["threads.search"]({ query: "weft-shuttle" }))).hits
    expect(matches.map(({ start, end }) => snippet.slice(start, end))).toEqual(["weft shuttle"])
  }),
)
