import { applyPatch } from "diff"
import { expect, it } from "vitest"
import { unifiedDiff } from "../src/provider/diff.ts"

const lines = (mark: string, count: number): string =>
  Array.from({ length: count }, (_, line) => mark + line).join("\n")

it.each([3, 5_000])("gives a diff that applies, with %i lines changed", (count) => {
  const [a, b] = [lines("a", count), lines("b", count)]
  expect(applyPatch(a, unifiedDiff(a, b))).toBe(b)
  expect(applyPatch("", unifiedDiff("", `${b}\n`))).toBe(`${b}\n`)
  expect(applyPatch(a, unifiedDiff(a, ""))).toBe("")
})

it.each([2, 50])("keeps at most three of the %i lines on each side of a large change", (count) => {
  const around = (middle: string) => `${lines("+top", count)}\n${middle}\n${lines("end", count)}`
  const [before, after] = [around("old"), around(lines("new", 1_200))]
  const diff = unifiedDiff(before, after)
  expect(applyPatch(before, diff)).toBe(after)
  expect(diff.match(/^ /gm)).toHaveLength(2 * Math.min(3, count))
})
