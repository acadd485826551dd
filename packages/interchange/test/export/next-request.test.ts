import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { describe, expect, it } from "vitest"
import { LONG_TEST_MS, WAIT_MS } from "../../../../test/patience.ts"
import { opened } from "../../../embed/test/opened.ts"
import { blocksOfSnapshot, blocksSent } from "./wire.ts"
import { builtIn, call, exportsOf, image, say, think, tool } from "./world.ts"

const SEEDS = process.env.HEDDLE_SEEDS?.split(",") ?? ["1", "2"]
const WHOLE = { maxToolChars: 1_000_000 }

const tools = [
  tool("look", async (input) => ({ saw: input })),
  tool("dump", async ({ n }) => `${n} `.repeat(20_000)),
  tool("launch", async () => "launched", false),
]

/** Every reply is held, so that the snapshot can be compared with each request while that is the newest. */
const drive = async (transport: string, seed: string) => {
  const random = Random.make(seed)
  const below = (count: number) => Effect.runSync(random.nextIntBetween(0, count))
  const pick = (values) => values[below(values.length)]
  const replies = []
  const { heddle, data, model, dispatch, settled, snapshot, atif } = await builtIn(replies, { transport, tools })
  await dispatch({ type: "thread.update", threadId: "t", runtimeMode: "approval-required" })
  const seen = new Set<string>()
  let threadId = "t"
  let serial = 0
  const words = () => `words ${++serial} ${pick(["é", "😀", '"q"', "a\nb"])}`
  const blocks = async (id = threadId) => blocksOfSnapshot(await snapshot(id, WHOLE), transport)

  const declineUntilEnd = async (afterSequence: number, signal: AbortSignal) => {
    for await (const { event } of heddle.thread.subscribe({ threadId, afterSequence }, { signal })) {
      if (event?.type === "run.ended") return
      if (event?.type !== "request.opened") continue
      await dispatch({ type: "request.respond", threadId, requestId: event.data.requestId, decision: "decline" })
    }
  }

  const turn = async (rounds = [], { steers = false, attachments = [] } = {}) => {
    const before = await snapshot(threadId, WHOLE)
    const last = { blocks: [...pick([[], [think(words())]]), say(words())] }
    const script = [...rounds, last].map((reply) => ({ ...reply, hold: true }))
    replies.push(...script)
    const { sequence, runId } = await dispatch({ type: "message.dispatch", threadId, text: words(), attachments })
    const declining = declineUntilEnd(sequence, AbortSignal.timeout(WAIT_MS))
    for (const index of script.keys()) {
      await Effect.runPromise(model.held)
      const sent = blocksSent(model.requests.at(-1))
      const now = await snapshot(threadId, WHOLE)
      expect(blocksOfSnapshot(now, transport)).toEqual(sent)
      const isPruned = now.runs[runId].notices.some(({ code }) => code === "pruned")
      if (index === 0 && !isPruned) {
        const earlier = blocksOfSnapshot(before, transport)
        expect(sent.slice(0, earlier.length)).toEqual(earlier)
      }
      for (const { origin, calls = [] } of Object.values(now.annotations)) {
        for (const mark of [origin, ...calls.map(({ status }) => status)]) seen.add(mark)
      }
      if (JSON.stringify(sent).includes("removed to save space")) seen.add("pruned")
      if (index === 0 && steers) {
        await dispatch({ type: "message.dispatch", threadId, text: words(), dispatchMode: { type: "steer_active" } })
      }
      await Effect.runPromise(model.release)
    }
    await declining
    expect((await settled(threadId)).runs.find(({ id }) => id === runId).status).toBe("completed")
  }

  const calling = (...calls) => ({ blocks: [...pick([[], [think(words())]]), ...pick([[], [say(words())]]), ...calls] })
  const look = () => call("look", { at: words() })
  const fork = async () => {
    const targetThreadId = `fork-${++serial}`
    await dispatch({ type: "thread.fork", sourceThreadId: threadId, targetThreadId })
    expect(await blocks(targetThreadId)).toEqual(await blocks())
    threadId = targetThreadId
  }
  const compact = async (strategy: string) => {
    await dispatch({ type: "compact", threadId, strategy })
    expect((await settled(threadId)).runs.at(-1).status).toBe("completed")
    await turn()
  }

  const actions = [
    () => turn([calling(look(), look()), calling(look())], { attachments: [image] }),
    () => turn([calling(call("look", '{"at": '), call("missing"), call("launch"), look())]),
    () => turn([calling(look())], { steers: true }),
    () => turn([{ ...calling(look()), usage: { input: 2_000_000, output: 5 } }]),
    () => compact("local"),
    () => compact("auto"),
    fork,
    async () => {
      await turn([calling(...Array.from({ length: 9 }, (_, n) => call("dump", { n })))])
      await turn()
      await turn()
    },
    async () => {
      const targetThreadId = threadId
      await fork()
      await turn()
      await dispatch({ type: "thread.merge_back", sourceThreadId: threadId, targetThreadId })
      const learned = (await blocks()).at(-1)[1].split(" ").slice(0, 2).join(" ")
      threadId = targetThreadId
      await turn()
      expect((await blocks()).findLast(([kind]) => kind === "user")[1]).toContain(learned)
    },
    async () => {
      const { checkpoints } = await settled(threadId)
      await dispatch({ type: "checkpoint.rollback", threadId, checkpointId: pick(checkpoints).id })
      await turn()
    },
  ]
  await turn()
  for (const action of Effect.runSync(random.shuffle(actions))) await action()
  await turn()

  expect(model.rejected).toEqual([])
  expect([...seen]).toEqual(
    expect.arrayContaining(["steer", "continuation", "summary", "failed", "declined", "completed", "pruned"]),
  )
  await atif(threadId)

  const configured = await snapshot(threadId)
  await heddle.close()
  expect(await exportsOf((await opened({ data })).heddle).snapshot(threadId)).toEqual(configured)
}

describe.each(["direct", "openai", "responses"])("a snapshot on the %s transport", (transport) => {
  it.each(SEEDS)(
    "equals the history in each request, with HEDDLE_SEEDS=%s",
    (seed) => drive(transport, seed),
    LONG_TEST_MS,
  )
})
