import { expect, it } from "@effect/vitest"
import { type Script, scratchFolder, seededChoices, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { LONG_TEST_MS } from "../../../../test/patience.ts"
import * as tree from "../../../core/src/store/views/tree.ts"
import { call, image, last, noticesOf, ofType, on, say } from "./world.ts"

const fetch = {
  name: "fetch",
  description: "Fetches a page",
  inputSchema: { type: "object" },
  readOnly: true,
  execute: ({ length }) => "page ".repeat(length / 5),
}

const ACTIONS = ["turn", "turn", "fork", "fork", "fork", "rollback", "compact", "delete", "merge", "settings"]

/** Plays the operations that a seed gives, each followed by a turn, and gives every request that the model got. */
const play = (seed: string, transport: string, worktreePath: string, restarts: boolean) =>
  Effect.gen(function* () {
    const choose = seededChoices(seed)
    const pick = (options) => options[choose(options.length)]
    let replies = 0
    const script: Script = ({ kind, messages }) => {
      replies += 1
      if (kind === "compaction") return { blocks: [say(`summary ${replies}`)] }
      const thinking = { type: "reasoning", text: `thought ${replies}` } as const
      // Enough output for the third turn to prune.
      if (replies === 1) return { blocks: Array(9).fill(call("fetch", { length: 30_000 })) }
      if (messages.at(-1).role === "tool" || choose(3) > 0) return { blocks: [thinking, say(`reply ${replies}`)] }
      return { blocks: [thinking, call("fetch", { length: 50 })] }
    }
    const heddle = yield* withBuiltInAgent({ on: transport, tools: [fetch], script })
    const threads = [yield* heddle.thread([], { worktreePath })]
    const edits = new Set<string>()

    const deck = [...ACTIONS, ...ACTIONS]
    for (let step = 0; deck.length > 0; step += 1) {
      let thread = pick(threads.slice(-3))
      const threadId = thread.id
      const { runs, thread: shell } = yield* thread.get
      const [action] = step < 4 ? ["turn"] : deck.splice(choose(deck.length), 1)
      const run = 1 + choose(Math.max(1, runs.length))
      const parent = threads.find(({ id }) => id === shell.lineage.parentThreadId)
      if (restarts) yield* heddle.steps({ type: "restart" })

      if (action === "fork") {
        const atRun = runs[run - 1]?.status === "completed" && choose(2) === 0 ? run : undefined
        thread = yield* thread.fork({ id: `fork-${step}`, atRun })
        threads.push(thread)
      } else if (action === "rollback") yield* thread.rollback({ toRun: run, restoreFiles: false })
      else if (action === "compact") yield* thread.compact
      else if (action === "settings")
        yield* heddle.dispatch({ type: "thread.update", threadId, instructions: `${step}` })
      else if (action === "merge" && parent !== undefined) {
        yield* Effect.ignore(
          heddle.dispatch({ type: "thread.merge_back", sourceThreadId: threadId, targetThreadId: parent.id }),
        )
        thread = parent
      } else if (action === "delete" && threads.length > 1) {
        yield* heddle.dispatch({ type: "thread.delete", threadId })
        threads.splice(threads.indexOf(thread), 1)
        thread = pick(threads)
      }
      if (choose(8) === 0) yield* thread.send(`aside ${step}`, on("echo"))
      const attachments = choose(6) === 0 ? [image] : []
      expect(yield* thread.send(`prompt ${step}`, { ...on(transport), attachments })).toMatchObject({ error: null })
      const projection = yield* thread.get
      if (noticesOf(projection).includes("pruned")) edits.add("pruned")
      if (ofType(projection, "compaction").length > 0) edits.add("compacted")
    }
    return { bodies: heddle.model.requests.map(({ body }) => body), edits }
  }).pipe(Effect.scoped)

it.scoped.each([
  { seed: "one", transport: "openai" },
  { seed: "two", transport: "direct" },
])(
  "sends what a restarted engine sends, after any mix of operations: $transport",
  ({ seed, transport }) =>
    Effect.gen(function* () {
      const folder = yield* scratchFolder
      const warm = yield* play(seed, transport, folder, false)
      const cold = yield* play(seed, transport, folder, true)

      expect([...warm.edits].sort()).toEqual(["compacted", "pruned"])
      expect(warm.bodies).toHaveLength(cold.bodies.length)
      for (const [at, body] of warm.bodies.entries()) expect(body, `request ${at}`).toEqual(cold.bodies[at])
    }),
  LONG_TEST_MS,
)

it.scoped("gives a fork from before a compaction the rows that its source's session has dropped", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "openai" })
    const source = yield* heddle.thread(["one", "two", "three"])
    yield* source.compact
    yield* source.send("four")

    yield* (yield* source.fork({ atRun: 3 })).send("other")

    const prompts = last(heddle).messages.flatMap(({ role, text }) => (role === "user" ? text : []))
    expect(prompts).toEqual(["one", "two", "three", "other"])
  }),
)

it.scoped("reads as many rows for a turn, and for a fork's first turn, after 20 turns as after 4", () =>
  Effect.gen(function* () {
    const readPath = vi.spyOn(tree, "readPath")
    onTestFinished(() => readPath.mockRestore())
    const heddle = yield* withBuiltInAgent({ on: "openai" })
    const source = yield* heddle.thread()
    const readByTurnOn = (thread) =>
      Effect.gen(function* () {
        readPath.mockClear()
        yield* thread.post("hello")
        yield* heddle.api["thread.wait"]({ threadId: thread.id })
        return readPath.mock.calls.reduce((rows, [, { start, end }]) => rows + end - start, 0)
      })
    const after = (turns: number) =>
      Effect.gen(function* () {
        yield* Effect.replicateEffect(readByTurnOn(source), turns - 1)
        return [yield* readByTurnOn(source), yield* readByTurnOn(yield* source.fork({ id: `fork-${turns}` }))]
      })

    const early = yield* after(4)
    expect(early[0]).toBe(2)
    expect(yield* after(16)).toEqual(early)
    expect(last(heddle).messages.filter(({ role }) => role === "user")).toHaveLength(21)

    yield* heddle.steps({ type: "restart" })
    expect(yield* readByTurnOn(source), "a new session reads each row once").toBe(41)
  }),
)
