import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { expect, it } from "vitest"
import { isExactRate } from "../../src/pricing/cost.ts"
import { pinnedModels } from "../../src/pricing/table.ts"

it("is what `npm run prices` generates", () => {
  const script = fileURLToPath(new URL("../../../../scripts/prices.mjs", import.meta.url))
  const generated = execFileSync(process.execPath, [script, "--print"], { encoding: "utf8" })
  expect(readFileSync(new URL("../../src/pricing/table.ts", import.meta.url), "utf8")).toBe(generated)
})

it("has rates that are above zero and need no rounding, with a surcharge too", () => {
  for (const { id, price, tier, regionalSurcharge } of pinnedModels) {
    for (const rate of [...Object.values(price), ...Object.values(tier?.price ?? {})]) {
      expect(rate > 0 && isExactRate(rate), `${id} at ${rate}`).toBe(true)
      if (regionalSurcharge) expect(String(rate), id).not.toMatch(/\.\d{6}/)
    }
  }
})

it("gives each name to one model", () => {
  const names = pinnedModels.flatMap(({ id, aliases = [] }) => [id, ...aliases])
  expect(names).toEqual([...new Set(names)])
})
