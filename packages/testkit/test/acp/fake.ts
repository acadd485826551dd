import { fileURLToPath } from "node:url"
import { acpProvider, acpTransport } from "@heddle/providers/acp"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { startHarness } from "../../src/harness/harness.ts"
import { itemsOf } from "../scenarios/shared.ts"

export const LOADS = { loadSession: true }
export const FORKS = { ...LOADS, sessionCapabilities: { fork: {} } }

const program = fileURLToPath(new URL("./fakeAgent.mjs", import.meta.url))

export const fakeTransport = (options: object) =>
  Effect.map(scratchFolder, (folder) =>
    acpTransport({ command: process.execPath, args: [program, JSON.stringify({ folder, ...options })], env: {} }),
  )

export const fakeProvider = (options: object) =>
  Effect.flatMap(fakeTransport(options), (transport) =>
    acpProvider({ instanceId: "fake", transport, authMethod: options.authMethod }),
  )

/** The engine, on the fake agent. */
export const withFake = (options: object, engine: object = {}) =>
  Effect.gen(function* () {
    const transport = yield* fakeTransport(options)
    const providers = Effect.map(
      acpProvider({ instanceId: "fake", transport, authMethod: options.authMethod }),
      (provider) => ({
        providers: [provider],
        kill: Effect.void,
      }),
    )
    return yield* startHarness({ root: yield* scratchFolder, instanceId: "fake", providers, ...engine })
  })

export const lastRunOf = (thread) =>
  Effect.map(thread.get, ({ runs, turnItems, contextTransfers }) => ({
    ...runs.at(-1),
    items: itemsOf({ turnItems }, runs.at(-1).id).filter(({ type }) => type !== "user_message"),
    transfer: contextTransfers.at(-1)?.resolution,
  }))
