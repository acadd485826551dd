import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { anthropicPrices } from "@heddle/agent/pricing"
import { claudeProvider, claudeTransport } from "@heddle/providers/claude"
import { codexTransport } from "@heddle/providers/codex"
import {
  type Agent,
  claudeAgent,
  codexAgent,
  codexDefaultAgent,
  type Script,
  scratchFolder,
  scriptedModel,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { startHarness } from "../src/harness/harness.ts"
import { delegating } from "./scenarios/subagents.ts"

const CALLS = 25
const fullAccess = { runtimeMode: "full-access" } as const

const start = (agent: Agent, script: Script) =>
  Effect.gen(function* () {
    const root = yield* scratchFolder
    const model = yield* scriptedModel([agent.dialect], script)
    const { transport } = yield* agent.install({ home: join(root, "home"), modelUrl: model.url })
    const providers = Effect.map(agent.provider(transport), (made) => ({ providers: [made], kill: Effect.void }))
    const heddle = yield* startHarness({ root, instanceId: agent.instanceId, providers })
    yield* Effect.addFinalizer(() => heddle.verify)
    return { heddle, model }
  })

/** The prompt "work" takes 25 calls, each as long as a quick one is with a real model. Only its requests cost much. */
const working =
  (usage: { input: number; output: number }): Script =>
  (request) => {
    const { prompts, messages } = request.history
    if (prompts.at(-1) !== "work") return delegating(request)
    const made = messages.filter(({ role }) => role === "tool").length
    return { blocks: [made < CALLS ? { type: "shell", command: "sleep 0.3" } : { type: "text", text: "done" }], usage }
  }

/** How many requests the budget buys, with the one that passes it, and how many more were made. */
const overshoot = (agent: Agent, prompt: string, usage: { input: number; output: number }) =>
  Effect.gen(function* () {
    const script = working(usage)
    const { heddle, model } = yield* start(agent, (request) =>
      request.history.prompts.at(-1) === "one" ? { blocks: [{ type: "text", text: "one" }], usage } : script(request),
    )
    const each = (yield* (yield* heddle.thread([], { threadId: "one" })).send("one")).costUsd
    const thread = yield* heddle.thread([], { ...fullAccess, budgetUsd: 2.5 * each })
    const { status, error, costUsd } = yield* thread.send(prompt)

    const ending = `The run is ${status}, and spent $${costUsd} of $${2.5 * each}`
    expect(error, ending).toMatchObject({ _tag: "BudgetExceeded", message: expect.stringContaining("has spent") })
    expect(costUsd).toBeGreaterThanOrEqual(2.5 * each)
    return model.requests.filter(({ history }) => history.prompts.at(-1) === "work").length - 3
  })

describe.each([codexAgent, codexDefaultAgent, claudeAgent])("a budget on $name", (agent) => {
  it.scopedLive("stops a long turn", () =>
    Effect.map(overshoot(agent, "work", { input: 50_000, output: 200 }), (more) => expect(more).toBeLessThanOrEqual(1)),
  )

  it.scopedLive("lets a turn complete that passes it with its answer, and changes no count", () =>
    Effect.gen(function* () {
      const { heddle } = yield* start(agent, delegating)
      const free = yield* (yield* heddle.thread([], { threadId: "free", ...fullAccess })).send("!shell true")
      const thread = yield* heddle.thread([], { ...fullAccess, budgetUsd: 0.9 * free.costUsd })

      const { tokenUsage, costUsd } = free
      expect(yield* thread.send("!shell true")).toMatchObject({ status: "completed", tokenUsage, costUsd })
    }),
  )
})

// The cost is in the output, which Claude Code leaves out of a subagent's messages.
it.scopedLive.each([codexAgent, claudeAgent])("a budget stops a subagent of $name", (agent) =>
  Effect.map(overshoot(agent, "!delegate work", { input: 100, output: 10_000 }), (more) =>
    expect(more).toBeLessThanOrEqual(1),
  ),
)

describe("a model with no price", () => {
  const on = ({ instanceId }: Agent) => ({ modelSelection: { instanceId, model: "house-1" }, budgetUsd: 0.5 })

  it.scopedLive.each([codexAgent, claudeAgent])("takes no budget on $name", (agent) =>
    Effect.gen(function* () {
      const { heddle } = yield* start(agent, delegating)
      const answer = yield* Effect.match(heddle.thread([], on(agent)), {
        onSuccess: () => "accepted",
        onFailure: ({ _tag, message }) => `${_tag}: ${message}`,
      })
      expect(answer).toMatch(/^NotSupported: .*"house-1" has no price.*"price"/)
    }),
  )

  it.scopedLive("takes none on Claude Code under a name that only looks like one of its aliases", () =>
    Effect.gen(function* () {
      const { heddle } = yield* start(claudeAgent, delegating)
      const named = (model: string) => ({ modelSelection: { instanceId: claudeAgent.instanceId, model }, budgetUsd: 1 })
      expect((yield* Effect.flip(heddle.thread([], named("mystery")))).message).toContain('"mystery" has no price')
      yield* heddle.thread([], named("opus[1m]"))
    }),
  )

  it.scopedLive("is asked nothing, if Codex's own config chose it", () =>
    Effect.gen(function* () {
      const install = (place) =>
        Effect.map(codexAgent.install(place), ({ config: { command, env }, ...installed }) => {
          const args = ["-c", 'model="house-1"']
          return { ...installed, transport: codexTransport({ command, args, env: { PATH: process.env.PATH, ...env } }) }
        })
      const { heddle, model } = yield* start({ ...codexAgent, install }, delegating)
      const { error } = yield* (yield* heddle.thread([], { budgetUsd: 5 })).send("alpha")
      expect(error?.message).toContain('"house-1" has no price')
      expect(model.requests).toEqual([])
    }),
  )

  it.scopedLive("is stopped at its first request, if Claude Code chose it", () =>
    Effect.gen(function* () {
      const agent = claudeWith({ ANTHROPIC_MODEL: "house-1" })
      const { heddle, model } = yield* start(agent, working({ input: 100, output: 5 }))
      const { error } = yield* (yield* heddle.thread([], { ...fullAccess, budgetUsd: 5 })).send("work")
      expect(error).toMatchObject({
        _tag: "BudgetExceeded",
        message: expect.stringContaining('"house-1" has no price'),
      })
      expect(model.requests).toHaveLength(1)
    }),
  )

  it.scopedLive("keeps a budget on Claude Code once the config gives it one", () =>
    Effect.gen(function* () {
      const prices = anthropicPrices({ "house-1": { price: { input: 10, output: 0 } } })
      const provider = (transport) => claudeProvider({ instanceId: claudeAgent.instanceId, transport, prices })
      const { heddle } = yield* start({ ...claudeAgent, provider }, working({ input: 30_000, output: 5 }))
      const thread = yield* heddle.thread([], { ...fullAccess, ...on(claudeAgent) })
      expect(yield* thread.send("work")).toMatchObject({ costUsd: 0.6, error: { _tag: "BudgetExceeded" } })
    }),
  )
})

function claudeWith(more: Record<string, string>): Agent {
  return {
    ...claudeAgent,
    install: (place) =>
      Effect.map(claudeAgent.install(place), (installed) => {
        const env = { PATH: process.env.PATH, ...installed.config.env, ...more }
        return { ...installed, transport: claudeTransport({ settingSources: [], env }) }
      }),
  }
}

const RESET_SECONDS = Math.floor(Date.now() / 1000) + 3600

/** How each vendor refuses a subscription whose five hours are used up. */
const subscriptions = [
  {
    agent: {
      ...codexAgent,
      dialect: {
        ...codexAgent.dialect,
        refuse: () => ({ status: 429, body: { error: { type: "usage_limit_reached", resets_at: RESET_SECONDS } } }),
      },
    },
    headers: {
      "x-codex-primary-used-percent": "100",
      "x-codex-primary-reset-at": `${RESET_SECONDS}`,
      "x-codex-secondary-used-percent": "40",
      "x-codex-secondary-reset-at": `${RESET_SECONDS + 86_400}`,
    },
  },
  {
    agent: claudeWith({ ANTHROPIC_API_KEY: "", CLAUDE_CODE_OAUTH_TOKEN: "made-up" }),
    headers: {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
      "anthropic-ratelimit-unified-reset": `${RESET_SECONDS}`,
    },
  },
]

it.scopedLive.each(subscriptions)("$agent.name says when its limit resets, each time", ({ agent, headers }) =>
  Effect.gen(function* () {
    const { heddle } = yield* start(agent, () => ({ refusal: "rate_limited", headers }))
    const thread = yield* heddle.thread()
    const error = { _tag: "ProviderRateLimited", resetsAt: new Date(RESET_SECONDS * 1000).toISOString() }
    for (const prompt of ["alpha", "beta"]) expect(yield* thread.send(prompt)).toMatchObject({ error })
  }),
)
