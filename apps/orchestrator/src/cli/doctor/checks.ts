import type { ProviderInfo, SetupCheck } from "@heddle/contracts"
import { checkMachine } from "@heddle/core/setup"
import * as Effect from "effect/Effect"
import { findServer } from "../../server/discovery.ts"
import type { Failure } from "../errors.ts"
import { checkConfig } from "./config.ts"
import { checkBacking, type GivenBacking } from "./database.ts"

const failed = (name: string) => (failure: Failure) =>
  Effect.succeed<SetupCheck>({ name, status: "error", detail: failure.message })

const checkProvider = (
  provider: Pick<ProviderInfo, "instanceId" | "available" | "version" | "billing" | "reason" | "remedy">,
): SetupCheck =>
  provider.available
    ? {
        name: provider.instanceId,
        status: "ok",
        detail: provider.billing
          ? `${provider.version ?? "Ready"}, billed to ${provider.billing}`
          : (provider.version ?? "Ready."),
      }
    : { name: provider.instanceId, status: "warning", detail: provider.reason ?? "Not ready.", remedy: provider.remedy }

/** A server is asked for its own providers, since its configuration and environment may differ from ours. */
const checkThroughServer = (server: { readonly url: string; readonly token: string }) =>
  Effect.gen(function* () {
    const { remoteApi } = yield* Effect.promise(() => import("../connection/remote.ts"))
    const { providers } = yield* (yield* remoteApi(server))["providers.list"]({})
    const running: SetupCheck = { name: "Server", status: "ok", detail: server.url }
    return [running, ...providers.map(checkProvider)]
  })

/** Probes the providers without opening the store, so that a check-up creates and changes nothing. */
const checkWithoutServer = (data: string, file: string | undefined, onPostgres: boolean) =>
  Effect.gen(function* () {
    const { configuredProviders } = yield* Effect.promise(() => import("../connection/embedded.ts"))
    // A bad configuration has its own line.
    const providers = yield* Effect.orElseSucceed(configuredProviders(data, file), () => [])
    const checks = yield* Effect.forEach(
      providers,
      ({ instanceId, probe }) => Effect.map(probe, (status) => checkProvider({ instanceId, ...status })),
      { concurrency: "unbounded" },
    )
    const absent: SetupCheck = onPostgres
      ? {
          name: "Server",
          status: "warning",
          detail: "Not running.",
          remedy: "On PostgreSQL, commands need `heddle serve`.",
        }
      : { name: "Server", status: "ok", detail: "Not running, so commands open the store themselves." }
    return [absent, ...checks]
  })

export const runChecks = (data: string, file: string | undefined, given: GivenBacking) =>
  Effect.gen(function* () {
    const local = [...(yield* checkMachine(data)), ...(yield* checkConfig(data, file))]
    const backing = yield* checkBacking(data, given)
    const onPostgres = backing.some(({ name }) => name === "Database")
    const served = yield* Effect.gen(function* () {
      const server = yield* findServer(data)
      return yield* server === null ? checkWithoutServer(data, file, onPostgres) : checkThroughServer(server)
    }).pipe(Effect.catchAll((failure) => Effect.all([failed("Server")(failure)])))
    return [...local, ...backing, ...served]
  })
