import type { ServerResponse } from "node:http"
import type { HeddleApi, HeddleError } from "@heddle/contracts"
import { Monitor, unmonitored } from "@heddle/core"
import { attendedBy, type Gateway, isStream } from "@heddle/embed/rpc"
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

export const measuredApi = (api: HeddleApi): Effect.Effect<HeddleApi> =>
  Effect.map(Effect.all([Metrics, Monitor]), ([metrics, { span, annotate }]) => ({
    ...api,
    dispatch: (command) =>
      api.dispatch(command).pipe(
        Effect.tapBoth({
          onFailure: () => Effect.sync(() => metrics.command(command.type, "refused")),
          onSuccess: ({ threadId, runId }) => {
            metrics.command(command.type, "accepted")
            return annotate({ "heddle.thread.id": threadId, "heddle.run.id": runId })
          },
        }),
        span("command", { "heddle.command.type": command.type }),
      ),
  }))

export const measuredGateway = (gateway: Gateway): Effect.Effect<Gateway> =>
  Effect.map(Metrics, ({ state, refused }) => {
    const count = (error: HeddleError) => Effect.sync(() => refused(error))
    const subscribed = Effect.acquireRelease(
      Effect.sync(() => (state.subscriptions += 1)),
      () => Effect.sync(() => (state.subscriptions -= 1)),
    )
    return attendedBy(gateway, (name, work) => {
      const counted = Effect.tapError(gateway.attend(name, work), count)
      return isStream(name) ? Effect.scoped(Effect.zipRight(subscribed, counted)) : counted
    })
  })

export const answerMetrics = (response: ServerResponse): Effect.Effect<void, HeddleError> =>
  Effect.gen(function* () {
    const text = yield* (yield* Metrics).text
    response.writeHead(200, { "content-type": CONTENT_TYPE, "content-length": Buffer.byteLength(text) }).end(text)
  })
