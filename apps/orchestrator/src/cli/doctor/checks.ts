import { execFile } from "node:child_process"
import { constants, existsSync } from "node:fs"
import { access, stat } from "node:fs/promises"
import { dirname, join, resolve } from "node:path"
import { promisify } from "node:util"
import type { ProviderInfo } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { reasonOf } from "../../config/files.ts"
import { findServer } from "../../server/discovery.ts"
import type { Failure } from "../errors.ts"

/** A `warning` takes a feature away. An `error` stops commands from working. */
export interface Check {
  readonly name: string
  readonly status: "ok" | "warning" | "error"
  readonly detail: string
  readonly remedy?: string | undefined
}

const failed = (name: string) => (failure: Failure) =>
  Effect.succeed<Check>({ name, status: "error", detail: failure.message })

export const checkNode = (version: string): Check => {
  const [major = 0, minor = 0] = version.split(".").map(Number)
  return major > 20 || (major === 20 && minor >= 19)
    ? { name: "Node", status: "ok", detail: version }
    : { name: "Node", status: "error", detail: version, remedy: "Install Node 20.19 or later." }
}

const checkGit = Effect.tryPromise((signal) =>
  promisify(execFile)("git", ["--version"], { signal, timeout: 5000 }),
).pipe(
  Effect.match({
    onSuccess: ({ stdout }): Check => ({ name: "git", status: "ok", detail: stdout.replace("git version", "").trim() }),
    onFailure: (): Check => ({
      name: "git",
      status: "warning",
      detail: "Not found, so a rollback cannot restore files.",
      remedy: "Install git and put it on the PATH.",
    }),
  }),
)

const nearestExisting = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path))

const checkDataFolder = (data: string) =>
  Effect.promise(async (): Promise<Check> => {
    const name = "Data folder"
    const existing = nearestExisting(data)
    try {
      if (!(await stat(existing)).isDirectory()) throw new Error(`${existing} is not a folder.`)
      await access(existing, constants.W_OK | constants.X_OK)
      return { name, status: "ok", detail: existing === data ? data : `${data} (made on first use)` }
    } catch (error) {
      return { name, status: "error", detail: reasonOf(error), remedy: "Fix that, or choose another with --data." }
    }
  })

const checkConfig = (data: string, file: string | undefined) =>
  Effect.gen(function* () {
    const { loadConfig } = yield* Effect.promise(() => import("../../config/load.ts"))
    yield* loadConfig({ file, data })
    const path = resolve(file ?? join(data, "config.json"))
    const check: Check = {
      name: "Config",
      status: "ok",
      detail: existsSync(path) ? path : "None, so the defaults apply.",
    }
    return check
  }).pipe(Effect.catchAll(failed("Config")))

const checkProvider = (
  provider: Pick<ProviderInfo, "instanceId" | "available" | "version" | "reason" | "remedy">,
): Check =>
  provider.available
    ? { name: provider.instanceId, status: "ok", detail: provider.version ?? "Ready." }
    : { name: provider.instanceId, status: "warning", detail: provider.reason ?? "Not ready.", remedy: provider.remedy }

/** A server is asked for its own providers, since its configuration and environment may differ from ours. */
const checkThroughServer = (server: { readonly url: string; readonly token: string }) =>
  Effect.gen(function* () {
    const { remoteApi } = yield* Effect.promise(() => import("../connection/remote.ts"))
    const { providers } = yield* (yield* remoteApi(server))["providers.list"]({})
    const running: Check = { name: "Server", status: "ok", detail: server.url }
    return [running, ...providers.map(checkProvider)]
  })

/** Probes the providers without opening the store, so that a check-up creates and changes nothing. */
const checkWithoutServer = (data: string, file: string | undefined) =>
  Effect.gen(function* () {
    const { configuredProviders } = yield* Effect.promise(() => import("../connection/embedded.ts"))
    // A bad configuration has its own line.
    const providers = yield* Effect.orElseSucceed(configuredProviders(data, file), () => [])
    const checks = yield* Effect.forEach(
      providers,
      ({ instanceId, probe }) => Effect.map(probe, (status) => checkProvider({ instanceId, ...status })),
      { concurrency: "unbounded" },
    )
    const absent: Check = {
      name: "Server",
      status: "ok",
      detail: "Not running, so commands open the store themselves.",
    }
    return [absent, ...checks]
  })

export const runChecks = (data: string, file: string | undefined) =>
  Effect.gen(function* () {
    const local = yield* Effect.all([checkGit, checkDataFolder(data), checkConfig(data, file)])
    const served = yield* Effect.gen(function* () {
      const server = yield* findServer(data)
      return yield* server === null ? checkWithoutServer(data, file) : checkThroughServer(server)
    }).pipe(Effect.catchAll((failure) => Effect.all([failed("Server")(failure)])))
    return [checkNode(process.versions.node), ...local, ...served]
  })
