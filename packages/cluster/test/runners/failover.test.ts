import { assertSameView, codexAgent, directedByPrompt } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { scratchFolder } from "../../../../apps/orchestrator/test/cli/binary.ts"
import { processTable } from "../../../core/src/process/processTable.ts"
import { startCluster } from "./cluster.ts"
import { settingsFor, startModel } from "./model.ts"
import { until } from "./waiting.ts"

/** Two runners with the real Codex, and a thread on the first that has had one turn. */
const startCodex = async (agentHome?: string) => {
  const model = await startModel(undefined, codexAgent.dialect)
  const install = (home: string) => Effect.runPromise(codexAgent.install({ home, modelUrl: model.url }))
  const common = agentHome === undefined ? undefined : await install(agentHome)
  const providers = async (home: string) => ({ codex: (common ?? (await install(home))).config })
  const cluster = await startCluster({ size: 2, providers })
  const [owner, heir] = cluster.runners
  const threadId = await cluster.threadOn(owner, { modelSelection: { instanceId: "codex" } })
  const thread = cluster.through(heir, threadId)
  expect((await thread.send("alpha")).runs).toMatchObject([{ status: "completed" }])
  return { model, cluster, owner, thread }
}

const strategiesOf = ({ contextTransfers }) => contextTransfers.map(({ resolution }) => resolution.strategy)

it("ends a killed runner's run and starts its queue, with no request from anyone", async () => {
  const model = await startModel()
  const cluster = await startCluster({ size: 2, providers: () => ({ openai: model.config }) })
  const [owner, heir] = cluster.runners
  const threadId = await cluster.threadOn(owner, settingsFor("openai"))
  await cluster.through(owner, threadId).post("!hold first")
  await cluster.through(owner, threadId).post("second")
  await until("the model is answering", () => model.requests.length > 0)

  await owner.end("SIGKILL")
  await until("the queued run reaches the model", () => model.sendersOf("second").length > 0)

  expect(model.sendersOf("second")).toEqual([heir.authorization])
  const { runs, turnItems, visibleTurnItems } = await cluster.through(heir, threadId).settled()
  expect(runs).toMatchObject([{ status: "interrupted" }, { status: "completed" }])
  expect(turnItems.filter(({ type }) => type === "notice")).toMatchObject([{ runId: runs[0].id }])
  assertSameView(model.requests, visibleTurnItems)
})

it("keeps a killed runner's queue paused, and goes on when the limit resets", async () => {
  const limited = { refusal: "rate_limited", headers: { "retry-after": "20" } } as const
  const model = await startModel((request) =>
    request.history.prompts.at(-1) === "second" ? limited : directedByPrompt(request),
  )
  const cluster = await startCluster({ size: 2, providers: () => ({ openai: { ...model.config, maxRetries: 0 } }) })
  const [owner, heir] = cluster.runners
  const thread = cluster.through(heir, await cluster.threadOn(owner, settingsFor("openai")))
  for (const text of ["!hold first", "second", "third"]) await thread.post(text)
  await Effect.runPromise(model.held)
  model.release()
  const { status, pause } = await thread.call("thread.wait")
  expect(status).toBe("paused")

  await owner.end("SIGKILL")
  await until("the queued run reaches the model", () => model.sendersOf("third").length > 0)
  expect(model.sendersOf("third")).toEqual([heir.authorization])
  expect(Date.parse((await thread.settled()).runs[2].startedAt)).toBeGreaterThanOrEqual(Date.parse(pause.resumesAt))
})

it("codex: goes on in its own session after a kill, if the runners share its home", async () => {
  const { model, owner, thread } = await startCodex(scratchFolder())
  await owner.end("SIGKILL")

  const projection = await thread.send("beta")
  expect(projection.runs.at(-1).status).toBe("completed")
  expect([strategiesOf(projection), projection.providerThreads.length]).toEqual([[], 1])
  assertSameView(model.requests, projection.visibleTurnItems)
})

it("codex: goes on by portable context on a runner without its session, and is stopped on the one that was paused", async () => {
  const { model, owner, thread } = await startCodex()
  const agentsOfOwner = () =>
    processTable("since this process").filter(({ environment }) => environment.includes(`CODEX_HOME=${owner.home}`))
  await thread.post("!hold beta")
  await until("the model is answering", () => model.sendersOf("!hold beta").length > 0)

  owner.pause()
  const projection = await thread.send("gamma")
  expect(projection.runs).toMatchObject([{ status: "completed" }, { status: "interrupted" }, { status: "completed" }])
  expect(strategiesOf(projection)).toEqual(["portable_context"])
  assertSameView(model.requests, projection.visibleTurnItems)
  expect(agentsOfOwner()).not.toEqual([])

  owner.resume()
  await until("the agent has been stopped", () => agentsOfOwner().length === 0)
  expect((await thread.call("thread.get")).thread.sequence).toBe(projection.thread.sequence)
})
