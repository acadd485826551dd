import { expect, it } from "vitest"
import { parseOptions } from "../src/options.ts"

const parse = (line) => parseOptions(line.split(" ").filter(Boolean), ["depth", "rate", "cluster"], ["cluster"])

it("measures Heddle and every scale benchmark unless told otherwise", () => {
  expect(parse("")).toMatchObject({ subjects: ["heddle"], scale: ["depth", "rate"], turns: 1000 })
  expect(parse("--peers").subjects).toEqual(["heddle", "opencode", "langgraph", "langgraph-delta", "floor"])
  expect(parse("--peers --only rate")).toMatchObject({ subjects: [], peers: true })
  expect(parse("--only rate")).toMatchObject({ subjects: [], scale: ["rate"] })
  expect(parse("--peers --only opencode,heddle")).toMatchObject({ subjects: ["heddle", "opencode"], scale: [] })
})

it("runs the cluster's benchmark only by name", () => {
  expect(parse("--only scale").scale).toEqual(["depth", "rate"])
  expect(parse("--only cluster")).toMatchObject({ subjects: [], scale: ["cluster"] })
})

it.each([
  ["--turns 1e3", 'whole number from 5 to 10000, not "1e3"'],
  ["--turns 4", "whole number from 5"],
  ["--turns", "--turns"],
  ["--fast", "Unknown option '--fast'"],
  ["--only heddel", 'does not know "heddel". Choose from: heddle, opencode'],
  ["--only opencode", "add --peers"],
  ["--peers --only heddle", "names no peer"],
  ["--from run.json --quick", "does not go with --quick"],
  ["--chart --only scale", "--chart needs a subject"],
  ["--chart --turns 10", "15 turns or more"],
])("refuses %s", (line, message) => {
  expect(() => parse(line)).toThrow(message)
})
