import { decodeStrictly, type TokenCounts, tokenUsage } from "@heddle/contracts"
import * as Either from "effect/Either"
import { describe, expect, it } from "vitest"
import type { Charge } from "../../src/api/port.ts"
import { type Endpoint, ModelOverride, makeCatalogue } from "../../src/pricing/index.ts"

const direct: Endpoint = { transport: "direct", region: null }
const vertex: Endpoint = { transport: "vertex", region: "global" }
const bedrock: Endpoint = { transport: "bedrock", region: "us-east-1" }
const openai: Endpoint = { transport: "openai", region: null }

const usd = (amount: string): bigint => {
  const [whole, fraction = ""] = amount.split(".")
  return BigInt(whole + fraction.padEnd(12, "0"))
}

const charge = (model: string, counts: TokenCounts, cacheWrite1h = 0): Charge => ({
  model,
  usage: tokenUsage(counts),
  cacheWrite1h,
})

/** The cost of 100,000 input tokens, which is below every tier. */
const inputCost = (endpoint: Endpoint, served: string, requested = served, overrides = {}): bigint | null =>
  makeCatalogue(endpoint, overrides).costOf(charge(served, { input: 100_000 }), requested)

it("prices a million in and 100,000 out at $3 and $15 as exactly $4.50, reasoning included", () => {
  const spent = charge("claude-sonnet-4-6", { input: 1_000_000, output: 100_000, reasoning: 40_000 })
  expect(makeCatalogue(direct).costOf(spent, spent.model)).toBe(4_500_000_000_000n)
})

describe.each([
  { endpoint: direct, prefix: "" },
  { endpoint: vertex, prefix: "" },
  { endpoint: bedrock, prefix: "global.anthropic." },
])("on $endpoint.transport", ({ endpoint, prefix }) => {
  const catalogue = makeCatalogue(endpoint)
  const cost = (model: string, counts: TokenCounts, cacheWrite1h = 0) =>
    catalogue.costOf(charge(model, counts, cacheWrite1h), prefix + model)

  it.each([
    ["claude-fable-5", "10 50 1 12.5 20"],
    ["claude-mythos-5", "10 50 1 12.5 20"],
    ["claude-fable-5-1", "10 50 0.25 12.5 20"],
    ["claude-mythos-5-1", "10 50 0.25 12.5 20"],
    ["claude-opus-5", "5 25 0.5 6.25 10"],
    ["claude-opus-5-5", "4 20 0.2 5 8"],
    ["claude-sonnet-5", "2 10 0.2 2.5 4"],
    ["claude-sonnet-5-5", "2 10 0.1 2.5 4"],
    ["claude-haiku-5-5", "0.1 0.5 0.01 0.125 0.2"],
  ])("offers %s at %s", (model, perMillion) => {
    const buckets = [{ input: 1 }, { output: 1 }, { cacheRead: 1 }, { cacheWrite: 1 }]
    const perToken = [...buckets.map((counts) => cost(model, counts)), cost(model, { cacheWrite: 1 }, 1)]
    expect(perToken).toEqual(perMillion.split(" ").map((rate) => usd(rate) / 1_000_000n))
    expect(catalogue.limitOf(prefix + model)).toEqual({ context: 1_000_000, output: 128_000 })
    expect(catalogue.models.map(({ id }) => id)).toContain(prefix + model)
  })

  it.each([
    [99_999, "0.0067999"],
    [100_000, "0.0068"],
    [100_001, "0.0340005"],
  ])("prices all of a Haiku 5.5 prompt of %i tokens, cache included, in one tier", (prompt, total) => {
    const counts = { input: prompt - 70_000, cacheRead: 50_000, cacheWrite: 20_000, output: 1_000 }
    expect(cost("claude-haiku-5-5", counts, 4_000)).toBe(usd(total))
  })

  it("does not price two charges of 60,000 as one of 120,000", () => {
    const costs = [60_000, 60_000, 120_000].map((input) => cost("claude-haiku-5-5", { input }))
    expect(costs).toEqual([usd("0.006"), usd("0.006"), usd("0.06")])
  })
})

it.each<[string, Endpoint, string, string]>([
  ["claude-opus-5-5", { ...vertex, region: "us-east5" }, "claude-opus-5-5", "0.44"],
  ["claude-mythos-5-1", { ...vertex, region: "eu" }, "claude-mythos-5-1", "1.1"],
  ["claude-opus-4-1", { ...vertex, region: "us-east5" }, "claude-opus-4-1@20250805", "1.5"],
  ["claude-opus-5-5", bedrock, "eu.anthropic.claude-opus-5-5", "0.44"],
  ["claude-opus-5-5", bedrock, "anthropic.claude-opus-5-5", "0.44"],
  ["anthropic.claude-opus-5-5", bedrock, "global.anthropic.claude-opus-5-5", "0.4"],
  ["claude-opus-5", bedrock, "us.anthropic.claude-fable-5", "0.55"],
  ["claude-opus-5", bedrock, "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-5", "0.5"],
  ["claude-sonnet-4-20250514", bedrock, "us.anthropic.claude-sonnet-4-20250514-v1:0", "0.3"],
])("adds a regional surcharge only where there is one: %s at %j for %s", (served, endpoint, requested, total) => {
  expect(inputCost(endpoint, served, requested)).toBe(usd(total))
})

describe("names", () => {
  it.each([
    ["claude-haiku-4-5-20251001", "0.1"],
    ["claude-haiku-4-5@20251001", "0.1"],
    ["claude-opus-5-5@default", "0.4"],
    ["claude-opus-5-20260724", "0.5"],
    ["claude-3-5-sonnet-v2@20241022", "0.3"],
    ["claude-3-5-haiku-latest", "0.08"],
    ["global.anthropic.claude-opus-4-6-v1", "0.5"],
    ["projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5", "0.2"],
    ["openai/gpt-5.5", "0.5"],
    ["gpt-5.5-2026-04-23", "0.5"],
    ["gpt-5.1-codex-max", "0.125"],
    ["gpt-6.3-astra", "0.8"],
    ["claude-opus-5-6", "0.4"],
    ["gpt-4o-2024-08-06", "0.25"],
    ["gpt-4o-2024-05-13", "0.5"],
  ])("resolves %s", (model, total) => {
    expect(inputCost(direct, model)).toBe(usd(total))
  })

  it.each([
    "claude-opus-5-9",
    "claude-opus-4-9",
    "claude-opus-5-5-fast",
    "us.anthropic.claude-opus-5-9-v1:0",
    "gpt-5.5-mine",
    "my-gpt-5.5",
    "someone/gpt-5.5",
    "gpt-oss-20b",
    "constructor",
    "",
  ])("knows nothing of %j, even when it serves for a known model", (model) => {
    expect(inputCost(direct, model, "claude-opus-5")).toBeNull()
    expect(makeCatalogue(direct).limitOf(model)).toBeNull()
  })
})

describe("an override", () => {
  const price = { input: 7, output: 0 }

  it.each([
    ["us.anthropic.claude-haiku-5-5", "claude-haiku-5-5"],
    ["claude-opus-4-0", "claude-opus-4-20250514"],
    ["claude-opus-5-9", "claude-opus-5-9-20270101"],
    ["qwen3", "qwen3:latest"],
    ["qwen3", "/models/Qwen3.gguf"],
  ])("under %s prices a response from %s, with no surcharge", (requested, served) => {
    expect(inputCost(bedrock, served, requested, { [requested]: { price } })).toBe(usd("0.7"))
  })

  it.each([
    ["claude-fable-5", "claude-opus-5", usd("0.5")],
    ["claude-opus-5", "claude-opus-5-5", usd("0.4")],
    ["qwen3", "qwen3:32b", null],
  ])("under %s does not price %s, which served in its place", (requested, served, cost) => {
    expect(inputCost(direct, served, requested, { [requested]: { price } })).toBe(cost)
  })

  it("prices the model that served, if it names that one", () => {
    expect(inputCost(direct, "claude-opus-5-20260724", "claude-fable-5", { "claude-opus-5": { price } })).toBe(
      usd("0.7"),
    )
  })

  it("can make a model free, and is exact where floating point is not", () => {
    expect(inputCost(openai, "m", "m", { m: { price: { input: 0, output: 0 } } })).toBe(0n)
    const catalogue = makeCatalogue(openai, { m: { price: { input: 1.005, output: 0.000001 } } })
    expect(catalogue.costOf(charge("m", { input: 10 ** 12, output: 1 }), "m")).toBe(usd("1005000.000000000001"))
  })

  it("prices cached tokens as input if it has no rate for them", () => {
    const spent = charge("m", { cacheRead: 1_000_000, cacheWrite: 2_000_000 }, 1_000_000)
    expect(makeCatalogue(openai, { m: { price } }).costOf(spent, "m")).toBe(usd("21"))
    expect(makeCatalogue(openai, { m: { price: { ...price, cacheWrite: 9 } } }).costOf(spent, "m")).toBe(usd("25"))
  })

  it("keeps the pinned facts that it does not replace", () => {
    const overrides = {
      "claude-opus-5": { limit: { context: 200_000 } },
      "claude-sonnet-5": { limit: { context: 32_000 } },
    }
    const catalogue = makeCatalogue(direct, overrides)
    expect(catalogue.limitOf("claude-opus-5-20260724")).toEqual({ context: 200_000, output: 128_000 })
    expect(catalogue.limitOf("claude-sonnet-5")).toEqual({ context: 32_000 })
    expect(inputCost(direct, "claude-opus-5", "claude-opus-5", overrides)).toBe(usd("0.5"))
  })

  it("is offered first, and once", () => {
    const { models } = makeCatalogue(openai, { qwen3: {}, "gpt-5.5": { name: "Work" } })
    expect(models.slice(0, 2)).toEqual([{ id: "qwen3" }, { id: "gpt-5.5", name: "Work" }])
    expect(models.slice(2).filter(({ id }) => id === "gpt-5.5" || id.includes("claude"))).toEqual([])
  })

  it.each([-1, 0.0000001, 0.1 + 0.2, Number.NaN, Number.POSITIVE_INFINITY, 1e21])(
    "cannot have the price %d",
    (input) => {
      expect(Either.flip(decodeStrictly(ModelOverride, { price: { input, output: 1 } }))).toEqual(
        Either.right({ field: "price.input", message: expect.stringContaining("at most six decimals") }),
      )
    },
  )
})
