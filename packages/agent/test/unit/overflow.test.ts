import { expect, it } from "vitest"
import { overflows, roomOf } from "../../src/compaction/overflow.ts"

const k = 1000

it.each([
  ["over", 100 * k, undefined, 32 * k, 80_000, 68 * k, true],
  ["within", 200 * k, undefined, 32 * k, 110_000, 168 * k, false],
  ["over the input cap", 400 * k, 272 * k, 128 * k, 274_000, 240 * k, true],
  ["within the input cap", 400 * k, 272 * k, 128 * k, 230_000, 240 * k, false],
  ["a small output limit", 200 * k, 120 * k, 10 * k, 59_999, 110 * k, false],
  ["headroom under an input cap", 200 * k, 200 * k, 32 * k, 198_000, 168 * k, true],
  ["headroom without one", 200 * k, undefined, 32 * k, 198_000, 168 * k, true],
  ["the same count with an input cap", 200 * k, 200 * k, 32 * k, 181_000, 168 * k, true],
  ["the same count without one", 200 * k, undefined, 32 * k, 181_000, 168 * k, true],
  ["an unknown context", 0, undefined, 32 * k, 110_000, undefined, false],
  ["exactly usable", 100 * k, undefined, 32 * k, 68_000, 68 * k, true],
  ["one below usable", 100 * k, undefined, 32 * k, 67_999, 68 * k, false],
  ["an unknown output limit", 100 * k, undefined, undefined, 67_999, 68 * k, false],
  ["a window no larger than the reserve", 32 * k, undefined, undefined, 15_999, 16 * k, false],
  ["a window smaller than its output limit", 8192, undefined, 16_384, 4096, 4096, true],
  ["a small window with a small output limit", 32_768, undefined, 4096, 28_671, 28_672, false],
])("%s", (_case, context, input, output, count, usable, expected) => {
  const room = roomOf({ context, input, output })
  expect(room?.usable).toBe(usable)
  expect(overflows(count, room, true)).toBe(expected)
})

it("never overflows with automatic compaction off, or with no limits", () => {
  expect(overflows(80_000, roomOf({ context: 100 * k, output: 32 * k }), false)).toBe(false)
  expect(overflows(10 ** 9, roomOf(null), true)).toBe(false)
})
