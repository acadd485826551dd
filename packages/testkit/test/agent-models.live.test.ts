/** What Codex and Claude Code say of their models: the window, a model that does not exist, and a change of model. */
import { describe, it } from "@effect/vitest"
import {
  type Agent,
  type AgentHarness,
  claudeAgent,
  codexDefaultAgent,
  directedByPrompt,
  runLive,
  type Scenario,
  type Script,
  type TestThread,
  UNKNOWN_MODEL,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { itemsOf, strategies } from "./scenarios/shared.ts"

const live = (agent: Agent, title: string, run: Scenario["run"], script?: Script) =>
  it.live(title, () => runLive({ name: title, script, run }, agent))

const contextOf = (heddle: AgentHarness, { id }: TestThread) => heddle.api["thread.context"]({ threadId: id })

const costByModel = (heddle: AgentHarness) =>
  Effect.map(heddle.api["cost.get"]({}), ({ byModel }) =>
    Object.fromEntries(byModel.map(({ key, tokenUsage }) => [key, tokenUsage.output])),
  )

const loseSessions = (heddle: AgentHarness) => heddle.steps({ type: "restart" }, { type: "forget_sessions" })

describe.each([
  { agent: codexDefaultAgent, model: "gpt-6.2-sol", window: 475_000 },
  { agent: claudeAgent, model: undefined, window: 1_000_000 },
])("$agent.name", ({ agent, model, window }) => {
  const { instanceId } = agent

  live(agent, "is handed as much history as the window that it reports allows", (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread(["first"], { modelSelection: { instanceId, model } })
      expect(yield* contextOf(heddle, thread)).toMatchObject({ usable: window, estimated: false })
      // With the replies, this is more than half of 200,000 tokens.
      for (const word of ["one", "two", "six"]) yield* thread.send(word + " word".repeat(20_000))
      yield* loseSessions(heddle)
      expect(yield* contextOf(heddle, thread)).toMatchObject({ usable: window })

      yield* thread.send("last")
      expect(strategies(yield* thread.get)).toEqual(["portable_context"])
      heddle.whenLive((requests) => expect(requests.at(-1).history.prompts).toHaveLength(5))
    }),
  )

  live(agent, "fails a run on an unknown model as ModelNotUsable", (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread([], { modelSelection: { instanceId, model: UNKNOWN_MODEL } })
      const { error } = yield* thread.send("one")
      expect(error).toMatchObject({ _tag: "ModelNotUsable", message: expect.stringContaining(UNKNOWN_MODEL) })
      expect(yield* thread.send("two", { modelSelection: { instanceId } })).toMatchObject({ status: "completed" })
    }),
  )
})

live(
  codexDefaultAgent,
  "Codex shows a reroute, and the turn is billed to the model that answered",
  (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread()
      const rerouted = yield* thread.send("flagged")
      const next = yield* thread.send("next")
      expect(itemsOf(yield* thread.get, rerouted.id)).toMatchObject([
        { text: "flagged" },
        { code: "model_changed", text: `The server had gpt-5.5 answer in place of ${next.servingModel}.` },
        { text: "re: flagged" },
      ])
      expect(yield* costByModel(heddle)).toEqual({ "gpt-5.5": 5, [next.servingModel]: 5 })
    }),
  (request) => ({
    ...directedByPrompt(request),
    ...(request.history.prompts.at(-1) === "flagged" && { model: "gpt-5.5" }),
  }),
)

describe("after a refusal, Claude Code", () => {
  /** It tries a refused request once more, and then on another model. These requests are refused, counted from 1. */
  const refusing = (...refused: ReadonlyArray<number>): Script => {
    let count = 0
    return (request) => {
      count += 1
      if (!refused.includes(count)) return { blocks: [{ type: "text", text: `re: ${request.history.prompts.at(-1)}` }] }
      return { blocks: [{ type: "text", text: `REFUSED-${count}` }], stop: "refusal" }
    }
  }
  const refusedIn = ({ body }) => JSON.stringify(body).match(/REFUSED-\d|flagged-prompt/g) ?? []

  live(
    claudeAgent,
    "shows what it withdrew and the change of model, and no later context has that text",
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        const first = yield* thread.send("one")
        expect(itemsOf(yield* thread.get, first.id)).toMatchObject([
          { text: "one" },
          { text: "REFUSED-1", status: "completed" },
          { code: "reply_refused" },
          { text: "REFUSED-2", status: "withdrawn" },
          { code: "model_changed", text: expect.stringContaining(first.servingModel) },
          { text: "re: one", status: "completed" },
        ])
        expect(JSON.stringify(yield* contextOf(heddle, thread))).not.toContain("REFUSED-2")

        const { servingModel } = yield* thread.send("two")
        expect(yield* costByModel(heddle)).toEqual({ [servingModel]: 15, [first.servingModel]: 5 })

        yield* (yield* thread.fork()).send("forked")
        yield* loseSessions(heddle)
        yield* thread.send("three")
        heddle.whenLive((requests) => expect(requests.slice(2).map(refusedIn)).toEqual(Array(4).fill(["REFUSED-1"])))
      }),
    refusing(1, 2),
  )

  live(
    claudeAgent,
    "withdraws the whole turn if no model answers it, so the thread can go on",
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["one"])
        const refused = yield* thread.send("flagged-prompt")
        expect(refused.error).toMatchObject({ _tag: "PromptBlocked" })
        const said = itemsOf(yield* thread.get, refused.id).filter(({ type }) => type.endsWith("_message"))
        expect(said.map(({ status }) => status).join()).toMatch(/^blocked(,withdrawn)+$/)

        yield* thread.post("two")
        yield* thread.idle
        yield* loseSessions(heddle)
        yield* thread.post("three")
        expect((yield* thread.idle).runs.map(({ status }) => status).slice(2)).toEqual(["completed", "completed"])
        heddle.whenLive((requests) => expect(requests.slice(-2).flatMap(refusedIn)).toEqual([]))
      }),
    (request) =>
      request.history.prompts.at(-1) === "flagged-prompt"
        ? { blocks: [{ type: "text", text: "REFUSED-0" }], stop: "refusal" }
        : directedByPrompt(request),
  )
})
