import { once } from "node:events"
import { createServer } from "node:http"
import { buffer, text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { collectorOf } from "../../src/telemetry/collector.ts"
import { makeMetrics } from "../../src/telemetry/metrics.ts"
import { createThread, eventsOf, sendMessage, startServer, token } from "./harness.ts"

const work = async (server) => {
  await server.call("dispatch", { ...createThread("t"), title: "private title" })
  await server.call("dispatch", sendMessage("t", "private prompt"))
  expect((await server.call("thread.wait", { threadId: "t" })).status).toBe(200)
  await server.call("dispatch", { ...createThread("u"), worktreePath: "/private/path" })
}

describe("metrics", () => {
  it("need the token, and count what the server did", async () => {
    const server = await startServer()
    expect((await server.send("/metrics", { method: "GET", headers: {} })).status).toBe(401)
    await work(server)
    await server.call("dispatch", { type: "private type" })
    await eventsOf(await server.subscribe("thread.subscribe", { threadId: "t" })).next()

    const response = await server.open("/metrics", { method: "GET" })
    const body = await text(response)
    expect(response.headers["content-type"]).toContain("version=0.0.4")
    expect(body.split("\n")).toEqual(
      expect.arrayContaining([
        'heddle_commands_total{type="message.dispatch",outcome="accepted"} 1',
        'heddle_commands_total{type="thread.create",outcome="refused"} 1',
        'heddle_refusals_total{error="Unauthorized"} 1',
        'heddle_refusals_total{error="FolderNotFound"} 1',
        'heddle_runs_total{provider="echo",outcome="completed"} 1',
        "heddle_runs_active 0",
        'heddle_runs_waiting{reason="capacity"} 0',
        "heddle_provider_sessions 1",
        "heddle_subscriptions 1",
      ]),
    )
    for (const name of ["commit_duration_seconds_count", "commit_batch_size_sum", "connections"]) {
      expect(body).toMatch(new RegExp(`^heddle_${name} [1-9]`, "m"))
    }
    expect(body).not.toContain("private")
  })

  it("add up tokens and cost, under a known provider's name, and leave out imports", async () => {
    const { state, monitoring, text } = makeMetrics()
    state.providers.add("known")
    const usage = { input: 10, output: 5, reasoning: 2, cacheRead: 3, cacheWrite: -1 }
    const use = (instanceId, active = { runId: "r", modelSelection: null }) => {
      const thread = { active, queue: [], settings: { modelSelection: { instanceId } } }
      const events = [{ type: "usage.recorded", data: { runId: "r", usage, costPicoUsd: "250000000000" } }]
      monitoring.published({ before: thread, thread, events })
    }
    for (const instanceId of ["known", "known", "made up"]) use(instanceId)
    use("known", null)
    expect((await Effect.runPromise(text)).split("\n")).toEqual(
      expect.arrayContaining([
        'heddle_tokens_total{provider="known",kind="output"} 10',
        'heddle_tokens_total{provider="other",kind="cache_read"} 3',
        'heddle_tokens_total{provider="other",kind="cache_write"} 0',
        'heddle_cost_usd_total{provider="known"} 0.5',
      ]),
    )
  })

  it("escape a label's value", async () => {
    const { command, text } = makeMetrics()
    command('x"\\\ny', "accepted")
    expect(await Effect.runPromise(text)).toContain('{type="x\\"\\\\\\ny",outcome="accepted"} 1\n')
  })
})

const startCollector = async (answer = (response) => response.end()) => {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await buffer(request) })
    answer(response)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const close = () => server.close().closeAllConnections()
  onTestFinished(close)
  return { endpoint: `http://127.0.0.1:${server.address().port}`, requests, close }
}

describe("traces", () => {
  it("show commands and a run's phases, and nothing that was written", async () => {
    const { endpoint, requests } = await startCollector()
    vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
    vi.stubEnv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    vi.stubEnv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=made%20up=")
    const server = await startServer()
    await work(server)
    await server.stop()

    expect(requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-key": "made up=" } })
    const spans = requests.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans)
    const { spanId } = spans.find(({ name }) => name === "run")
    const namesBelow = (parent) => spans.filter((span) => span.parentSpanId === parent).map(({ name }) => name)
    expect(namesBelow(spanId)).toEqual(["run.wait", "run.open", "run.provider", "run.checkpoint"])
    expect(namesBelow(undefined).sort()).toEqual(["command", "command", "command", "run"])
    expect(spans.filter(({ status }) => status.code === 2).map(({ status }) => status.message)).toEqual([
      "FolderNotFound",
    ])
    expect(JSON.stringify(spans)).not.toMatch(new RegExp(`private|${token}`))
  })

  it("go as protobuf to the config's collector", async () => {
    const { endpoint, requests } = await startCollector()
    const server = await startServer({ config: { server: { traces: { endpoint } } } })
    await work(server)
    await server.stop()
    expect(requests[0].headers["content-type"]).toBe("application/x-protobuf")
    expect(Buffer.concat(requests.map(({ body }) => body)).includes("run.provider")).toBe(true)
  })

  it.each(["dead", "silent"])("hold up neither work nor shutdown when the collector is %s", async (fault) => {
    const { endpoint, close } = await startCollector(() => {})
    if (fault === "dead") close()
    const server = await startServer({ config: { server: { traces: { endpoint } } } })
    await work(server)
    await server.stop()
    expect(server.logs.filter((line) => line.includes('"level":"error"'))).toEqual([])
  })

  it.each([
    {},
    { OTEL_EXPORTER_OTLP_ENDPOINT: "localhost:4317" },
    { OTEL_EXPORTER_OTLP_ENDPOINT: "http://localhost:4317", OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" },
    { OTEL_EXPORTER_OTLP_ENDPOINT: "http://localhost:4318", OTEL_SDK_DISABLED: "true" },
  ])("are off with %j", (env) => {
    expect(Effect.runSync(collectorOf(undefined, env))).toBeNull()
  })
})
