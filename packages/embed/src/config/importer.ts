import type { Importer } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { anchorEnv } from "./paths.ts"

const hasEnv = Schema.is(Schema.Struct({ env: Schema.Record({ key: Schema.String, value: Schema.String }) }))

/** Loads the session readers and the prices when an import first needs them. An instance's `env` may move its sessions. */
export const importerOf = (providers: Readonly<Record<string, unknown>> = {}): Effect.Effect<Importer> =>
  Effect.promise(async () => {
    const { sessionReader } = await import("@heddle/interchange/import")
    const { readAtif } = await import("@heddle/interchange/import/atif")
    const { makeCatalogue } = await import("@heddle/agent/pricing")
    const catalogue = makeCatalogue({ transport: "direct", region: null })
    const configured = Object.values(providers).flatMap((entry) =>
      hasEnv(entry) ? [{ ...process.env, ...anchorEnv(entry.env, process.cwd()) }] : [],
    )
    return {
      ...sessionReader({ environments: [process.env, ...configured], readAtif }),
      price: (model, usage) => catalogue.costOf({ model, usage, cacheWrite1h: 0 }, model),
    }
  })
