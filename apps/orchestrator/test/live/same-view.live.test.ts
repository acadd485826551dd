import { checkpointIdFor, runIdFor } from "@heddle/contracts"
import { assertSameView, claudeAgent, codexAgent, directedByPrompt, promptsOf, seededChoices } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { builtIn, type Served, serveAgent } from "./server.ts"
import {
  addRun,
  allowedStrategies,
  type ExpectedRun,
  type ExpectedThread,
  newThread,
  promptsTo,
  reachable,
} from "./tree.ts"

const SEEDS = (process.env.HEDDLE_SEEDS ?? "1").split(",")
const STEPS = Number(process.env.HEDDLE_STEPS ?? 70)

const drive = async (agent: Served, seed: string) => {
  let holdNextReply = false
  const server = await serveAgent(agent, (request) => {
    const hold = holdNextReply
    holdNextReply = false
    return { ...directedByPrompt(request), hold }
  })
  const choose = seededChoices(seed)
  const pick = <A>(options: ReadonlyArray<A>): A => options[choose(options.length)]
  const threads = [newThread("t0", null)]
  await server.dispatch({
    type: "thread.create",
    threadId: "t0",
    modelSelection: { instanceId: agent.instanceId },
    runtimeMode: "full-access",
  })

  let promptCount = 0
  const nextPrompt = (): string => {
    promptCount += 1
    return choose(5) === 0 ? `!shell echo ${promptCount}` : `prompt ${promptCount}`
  }

  const turn = async (thread: ExpectedThread) => {
    const prompt = nextPrompt()
    const { runs, visibleTurnItems } = await server.send(thread.id, prompt)
    addRun(thread, prompt)
    expect(runs.at(-1)).toMatchObject({ status: "completed", error: null })
    expect(promptsOf(visibleTurnItems)).toEqual(promptsTo(thread.head))
    assertSameView(server.model.requests, visibleTurnItems)
  }

  const moveHead = async (thread: ExpectedThread, to: ExpectedRun | null) => {
    const checkpointId = to === null ? checkpointIdFor("t0", 0) : checkpointIdFor(to.threadId, to.ordinal)
    await server.dispatch({ type: "checkpoint.rollback", threadId: thread.id, checkpointId })
    thread.head = to
  }

  const killWhileModelAnswers = async (thread: ExpectedThread, prompt: string | null) => {
    holdNextReply = true
    const threadId = thread.id
    await server.dispatch(
      prompt === null ? { type: "compact", threadId } : { type: "message.dispatch", threadId, text: prompt },
    )
    const ended = server.settled(threadId).then(
      ({ runs }) => runs.at(-1),
      () => "killed",
    )
    expect(await Promise.race([Effect.runPromise(Effect.as(server.model.held, "held")), ended])).toBe("held")
    await server.restart("SIGKILL")
    addRun(thread, prompt, true)
    expect((await server.settled(threadId)).runs.at(-1)).toMatchObject({ status: "interrupted" })
  }

  /** Claude Code declines to compact a history that is only a summary, or one unanswered prompt. */
  const canCompact = ({ head }: ExpectedThread): boolean =>
    head !== null && head.prompt !== null && (!head.killed || head.parent?.killed === false)

  /** Each gives false if it does not apply to the thread as it stands. */
  const operations: Record<string, (thread: ExpectedThread) => Promise<unknown>> = {
    turn,
    fork: async (thread) => {
      if (reachable(thread).length === 0) return false
      const at = pick(reachable(thread))
      const fork = newThread(`t${threads.length}`, at)
      const sourcePoint = { type: "run", runId: runIdFor(at.threadId, at.ordinal) } as const
      await server.dispatch({ type: "thread.fork", sourceThreadId: thread.id, targetThreadId: fork.id, sourcePoint })
      return threads.push(fork)
    },
    rollback: async (thread) => {
      thread.undo.push(thread.head)
      await moveHead(thread, pick([null, ...reachable(thread), ...reachable(thread)]))
    },
    undo: async (thread) => thread.undo.length > 0 && moveHead(thread, thread.undo.pop()),
    compact: async (thread) => {
      if (!canCompact(thread)) return false
      await server.dispatch({ type: "compact", threadId: thread.id })
      addRun(thread, null)
      return expect((await server.settled(thread.id)).runs.at(-1)).toMatchObject({ status: "completed", error: null })
    },
    killIdle: () => server.restart("SIGKILL"),
    killTurn: (thread) => killWhileModelAnswers(thread, nextPrompt()),
    killCompaction: async (thread) => canCompact(thread) && killWhileModelAnswers(thread, null),
  }

  const weights = { turn: 9, fork: 2, rollback: 3, undo: 2, compact: 2, killIdle: 1, killTurn: 1, killCompaction: 1 }
  const deck = Object.entries(weights).flatMap(([name, weight]) => Array<string>(weight).fill(name))
  const done: Array<string> = []
  const step = async (name: string, thread: ExpectedThread) => {
    const applied = await operations[name](thread).catch((failure: Error) => {
      failure.message = `Seed ${seed} failed at ${name} on ${thread.id}, after ${done.join(", ")}:\n${failure.message}`
      throw failure
    })
    if (applied !== false) done.push(`${name} ${thread.id}`)
  }

  // Dealt without replacement, so that no seed leaves an operation out for long.
  for (let hand: Array<string> = []; done.length < STEPS; ) {
    if (hand.length === 0) hand = [...deck]
    await step(hand.splice(choose(hand.length), 1)[0], pick(threads.slice(-3)))
  }
  for (const thread of threads) await step("turn", thread)

  const { providers } = await server.call("providers.list", {})
  const { readsLog } = providers.find(({ instanceId }) => instanceId === agent.instanceId).capabilities
  for (const thread of threads) {
    const { contextTransfers } = await server.settled(thread.id)
    for (const { status, targetRunId, resolution } of contextTransfers.filter(
      ({ status }) => status !== "superseded",
    )) {
      const run = thread.runs.find(({ ordinal }) => runIdFor(thread.id, ordinal) === targetRunId)
      expect(status).toBe("consumed")
      expect(readsLog ? ["native_fork"] : allowedStrategies(run), `${targetRunId}: ${resolution.reason}`).toContain(
        resolution.strategy,
      )
      // Any other reason is a native way that was tried and refused.
      expect(resolution.reason ?? "left no native cursor").toMatch(/left no native cursor/)
    }
  }
  expect(server.model.rejected).toEqual([])
  await server.heddle.ok("verify")
  return new Set(done.map((entry) => entry.split(" ")[0]))
}

for (const agent of [codexAgent, claudeAgent, builtIn("direct"), builtIn("openai")]) {
  it.each(SEEDS)(
    `${agent.name}: the model gets exactly the thread's path through forks, rollbacks, compactions and kills (seed %s)`,
    async (seed) => {
      const exercised = await drive(agent, seed)
      expect([...exercised]).toEqual(
        expect.arrayContaining(["turn", "fork", "rollback", "undo", "compact", "killIdle", "killTurn"]),
      )
    },
    STEPS * 5000,
  )
}
