import type { ModelOverride } from "@heddle/agent/override"
import type { OutsideReader } from "@heddle/core"
import * as Effect from "effect/Effect"

/** Prices what was spent outside Heddle as the instance's own usage is priced. */
export const outsideReader = async (
  read: OutsideReader["read"],
  transport: "direct" | "openai",
  models?: Readonly<Record<string, ModelOverride>>,
): Promise<OutsideReader> => {
  const { makeCatalogue } = await import("@heddle/agent/pricing")
  const catalogue = makeCatalogue({ transport, region: null }, models)
  return { read, price: (model, usage) => catalogue.costOf({ model, usage, cacheWrite1h: 0 }, model) }
}

/** The readers of session files are loaded at the first look. */
export const fromFiles =
  (reader: "claudeOutside" | "codexOutside", env: Readonly<Record<string, string>>): OutsideReader["read"] =>
  (query) =>
    Effect.flatMap(
      Effect.promise(() => import("@heddle/interchange/outside")),
      (readers) => readers[reader](env)(query),
    )
