import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { providersOf } from "../../src/config/providers.ts"
import type { Config } from "../../src/config/schema.ts"
import { scratchFolder } from "./scratch.ts"

const offered = (config: Config) =>
  Effect.map(providersOf(config), (providers) => providers.map(({ instanceId, driver }) => `${instanceId}: ${driver}`))

describe("providersOf", () => {
  it.scoped("offers both agents and echo without a config", () =>
    Effect.gen(function* () {
      expect(yield* offered({})).toEqual(["codex: codex", "claudeAgent: claude-agent", "echo: echo"])
    }),
  )

  it.scoped("offers only the configured instances and echo", () =>
    Effect.gen(function* () {
      expect(yield* offered({ providers: {} })).toEqual(["echo: echo"])
      expect(yield* offered({ providers: { parrot: { driver: "echo" }, echo: { driver: "echo" } } })).toEqual([
        "parrot: echo",
        "echo: echo",
      ])
    }),
  )

  it.scopedLive("lists an agent that is not installed as unavailable, with the reason and a remedy", () =>
    Effect.gen(function* () {
      const command = join(scratchFolder(), "absent")
      const [codex] = yield* providersOf({ providers: { work: { driver: "codex", command } } })
      expect(codex && (yield* codex.probe)).toMatchObject({
        available: false,
        reason: expect.stringContaining("not found"),
        remedy: expect.any(String),
      })
    }),
  )
})
