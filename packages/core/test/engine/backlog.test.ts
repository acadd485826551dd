import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { makeBacklogs } from "../../src/engine/queries/backlog.ts"

const MIB = 1024 * 1024

const commitOf = (bytes: number) => ({
  type: "commit",
  before: null,
  thread: { sequence: 1 },
  events: [{ text: "x".repeat(bytes) }],
})

it.scoped("drops the backlogs that have waited longest, once all together are too large", () =>
  Effect.gen(function* () {
    const [reader, ...stalled] = yield* Effect.replicateEffect(makeBacklogs(), 21)
    for (const backlog of stalled) {
      reader.add(commitOf(1))
      backlog.add(commitOf(3 * MIB))
      expect(reader.take()).toHaveLength(1)
    }
    expect(stalled.map((backlog) => backlog.take() !== null)).toEqual(stalled.map((_, index) => index >= 14))
  }),
)

it.scoped("counts the chunks that stalled subscribers keep against the same bound", () =>
  Effect.gen(function* () {
    const open = makeBacklogs()
    for (const stalled of yield* Effect.replicateEffect(open, 3)) {
      stalled.add(commitOf(3 * MIB))
      stalled.take()
    }
    const waiting = yield* Effect.replicateEffect(open, 5)
    for (const backlog of waiting) backlog.add(commitOf(3 * MIB))
    expect(waiting.map((backlog) => backlog.isEmpty())).toEqual([true, true, false, false, false])
  }),
)

it.scoped("counts a commit once, however many backlogs hold it", () =>
  Effect.gen(function* () {
    const backlogs = yield* Effect.replicateEffect(makeBacklogs(), 20)
    for (const commit of [commitOf(3 * MIB), commitOf(1)]) for (const backlog of backlogs) backlog.add(commit)
    for (const backlog of backlogs) expect(backlog.take()).not.toBeNull()
  }),
)

it.scoped("gives a reader everything in small chunks while large ones are out, and no longer", () =>
  Effect.gen(function* () {
    const open = makeBacklogs()
    const reader = yield* open
    const chunkLengths = () => {
      for (let count = 0; count < 3; count++) reader.add(commitOf(200_000))
      const lengths = []
      while (!reader.isEmpty()) lengths.push(reader.take().length)
      return lengths
    }
    yield* Effect.gen(function* () {
      for (const stalled of yield* Effect.replicateEffect(open, 4)) stalled.charge(4 * MIB)
      expect(chunkLengths()).toEqual([1, 1, 1])
    }).pipe(Effect.scoped)
    expect(chunkLengths()).toEqual([3])
  }),
)
