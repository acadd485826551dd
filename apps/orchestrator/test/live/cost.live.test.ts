import { claudeAgent, codexAgent, modelEndpoints } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { builtIn, serveAgent } from "./server.ts"

it.each([codexAgent, claudeAgent])("gives a run of $name a cost, marked as an estimate", async (agent) => {
  const server = await serveAgent(agent)
  await server.dispatch({ type: "thread.create", threadId: "t", modelSelection: { instanceId: agent.instanceId } })
  const [run] = (await server.send("t", "alpha")).runs
  expect(run.costUsd).toBeGreaterThan(0)
  expect(run.costEstimated).toBe(true)
  expect(await server.heddle.ok("cost")).toMatch(/Total .* about \$0\.\d+/)
})

it("keeps a budget on Claude Code by a price from the config file", async () => {
  const models = { "house-1": { price: { input: 10, output: 0, cacheRead: 0 } } }
  const install = (place) =>
    Effect.map(claudeAgent.install(place), (installed) => ({ ...installed, config: { ...installed.config, models } }))
  const { heddle } = await serveAgent({ ...claudeAgent, install })
  const create = (model: string) =>
    heddle.run("new", "--id", "t", "--provider", claudeAgent.instanceId, "--model", model, "--budget", "0.5")

  expect(await create("house-2")).toMatchObject({ code: 1, err: expect.stringContaining('"house-2" has no price') })
  await create("house-1")
  expect(JSON.parse(await heddle.ok("send", "t", "!tokens 60000", "--json")).run.costUsd).toBe(0.6)
  expect((await heddle.run("send", "t", "more")).err).toContain("has spent its budget")
})

it.each(["direct", "vertex", "bedrock", "openai", "responses"] as const)(
  "runs the built-in agent from a config file on %s, and shows its context, cost and budget",
  async (transport) => {
    const { heddle, model } = await serveAgent(builtIn(transport))
    await heddle.ok("new", "--id", "t", "--provider", transport, "--mode", "full-access", "--budget", "0.5")
    await heddle.ok("send", "t", "!shell env")
    const environment = model.requests.at(-1).messages.at(-1).text
    expect(environment).toContain("PATH=")
    const key = { direct: "ANTHROPIC_API_KEY", vertex: "VERTEX_ACCESS_TOKEN", bedrock: "AWS_SECRET_ACCESS_KEY" }[
      transport
    ]
    expect(environment).not.toContain(modelEndpoints(model.url).env[key ?? "ANTHROPIC_API_KEY"])

    await heddle.ok("send", "t", "!tokens 484000")
    const context = await heddle.ok("context", "t")
    expect(context).toContain("484,025 tokens of 968,000 usable (50%)")
    expect(context).toMatch(/tool result +1 /)
    expect(await heddle.ok("cost", "t")).toMatch(/claude-sonnet-5-5 +484,220 +60 +0 +15 +\$[01]\.\d\d\n/)

    const { code, err } = await heddle.run("send", "t", "more")
    expect({ code, err }).toEqual({ code: 1, err: expect.stringContaining("budget") })
    await heddle.ok("update", "t", "--no-budget")
    await heddle.ok("send", "t", "more")
  },
)
