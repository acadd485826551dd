import type { ServerResponse } from "node:http"
import type { HeddleApi, HeddleError } from "@heddle/contracts"
import { Monitor, type Monitoring, unmonitored } from "@heddle/core"
import { type Gateway, makeGateway } from "@heddle/embed/rpc"
import * as Effect from "effect/Effect"
import type { Config } from "../config/schema.ts"
import { collectorOf } from "./collector.ts"
import { CONTENT_TYPE } from "./exposition.ts"
import { Metrics, makeMetrics } from "./metrics.ts"

/** Gives a server its metrics, and traces if a collector is named. Only then is the tracer loaded. */
export const withTelemetry =
  (config: Config) =>
  <A, E, R>(server: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.gen(function* () {
      const metrics = makeMetrics()
      const collector = yield* collectorOf(config.server?.traces, process.env)
      const tracing =
        collector && (yield* (yield* Effect.promise(() => import("./tracing.ts"))).startTracing(collector))
      return yield* server.pipe(
        Effect.provideService(Metrics, metrics),
        Effect.provideService(Monitor, { ...unmonitored, ...metrics.monitoring, ...tracing }),
      )
    }).pipe(Effect.scoped)

export const countRefusal = (error: HeddleError): Effect.Effect<void> =>
  Effect.map(Metrics, (metrics) => metrics.refused(error))

const measuredApi = (
  api: HeddleApi,
  metrics: ReturnType<typeof makeMetrics>,
  { span, annotate }: Monitoring,
): HeddleApi => ({
  ...api,
  dispatch: (command) =>
    span("command", { "heddle.command.type": command.type })(
      Effect.matchEffect(api.dispatch(command), {
        onFailure: (error) => {
          metrics.command(command.type, "refused")
          return Effect.fail(error)
        },
        onSuccess: (receipt) => {
          metrics.command(command.type, "accepted")
          return Effect.as(annotate({ "heddle.thread.id": receipt.threadId, "heddle.run.id": receipt.runId }), receipt)
        },
      }),
    ),
})

export const measuredGateway = (api: HeddleApi): Effect.Effect<Gateway> =>
  Effect.map(Effect.all([Metrics, Monitor]), ([metrics, monitor]) =>
    makeGateway(measuredApi(api, metrics, monitor), {
      refused: metrics.refused,
      streams: (change) => {
        metrics.state.subscriptions += change
      },
    }),
  )

export const answerMetrics = (response: ServerResponse): Effect.Effect<void, HeddleError> =>
  Effect.gen(function* () {
    const text = yield* (yield* Metrics).text
    response.writeHead(200, { "content-type": CONTENT_TYPE, "content-length": Buffer.byteLength(text) }).end(text)
  })
