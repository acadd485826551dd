import { describe, expect, it } from "@effect/vitest"
import type { Input } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { SnapshotError } from "../../src/workspace/Snapshots.ts"
import { forkIsolated, startWithFiles } from "./folder.ts"
import type { World } from "./world.ts"

const diffOf = (heddle: World, input: Partial<Input<"thread.diff">> = {}) =>
  Effect.map(heddle.api["thread.diff"]({ threadId: "source", ...input }), ({ files, patch }) => ({
    files: files.map(({ path, kind, additions, deletions }) => `${kind} ${path} +${additions} -${deletions}`),
    lines: patch.split("\n").filter((line) => /^[+-](?![+-]{2} )/.test(line)),
  }))

const withTwoRuns = Effect.gen(function* () {
  const world = yield* startWithFiles()
  world.write({ "old.txt": "old\n" })
  yield* world.edit(world.thread, { "a.txt": "one\n", "draft.txt": "draft\n" })
  yield* world.edit(world.thread, { "a.txt": "two\n", "draft.txt": null, "old.txt": null })
  return world
})

describe("thread.diff", () => {
  it.scoped("gives the thread's net change, one run's own, or that between two checkpoints either way", () =>
    Effect.gen(function* () {
      const { heddle } = yield* withTwoRuns
      const second = ["modified a.txt +1 -1", "deleted draft.txt +0 -1", "deleted old.txt +0 -1"]

      expect(yield* diffOf(heddle)).toEqual({
        files: ["added a.txt +1 -0", "deleted old.txt +0 -1"],
        lines: ["+two", "-old"],
      })
      expect((yield* diffOf(heddle, { to: "source:checkpoint:2" })).files).toEqual(second)
      expect((yield* diffOf(heddle, { from: "source:checkpoint:1" })).files).toEqual(second)
      expect((yield* diffOf(heddle, { to: "source:checkpoint:0" })).files).toEqual([])
      expect((yield* diffOf(heddle, { from: "source:checkpoint:2", to: "source:checkpoint:0" })).lines).toEqual([
        "-two",
        "+old",
      ])
    }),
  )

  it.scoped("leaves out what a person edits between turns, even in a file that the agent edits too", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, edit } = yield* startWithFiles()
      const odd = 'naïve "b" c.txt'
      yield* edit(thread, { "a.txt": "first\n", [odd]: "odd\n" })
      write({ "a.txt": "first\nperson\n", "notes.txt": "person\n" })
      yield* edit(thread, { "a.txt": "first\nperson\nsecond\n" })

      expect(yield* diffOf(heddle)).toEqual({
        files: ["added a.txt +2 -0", `added ${odd} +1 -0`],
        lines: ["+first", "+second", "+odd"],
      })
    }),
  )

  it.scoped("shows the agent's files when a person added more between two turns than a patch can hold", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, edit } = yield* startWithFiles()
      yield* edit(thread, { "z.txt": "first\n" })
      write({ "person.txt": `${"x".repeat(1023)}\n`.repeat(33 * 1024) })
      yield* edit(thread, { "y.txt": "second\n" })

      expect((yield* diffOf(heddle)).lines).toEqual(["+second", "+first"])
    }),
  )

  it.scoped("of a fork starts at its base, and reaches across to its siblings", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* withTwoRuns
      yield* edit(yield* forkIsolated(heddle, thread, "left"), { "a.txt": "left\n" })
      yield* edit(yield* forkIsolated(heddle, thread, "right"), { "a.txt": "right\n" })

      expect((yield* diffOf(heddle, { threadId: "left" })).lines).toEqual(["-two", "+left"])
      expect((yield* diffOf(heddle, { threadId: "left", from: "right:checkpoint:1" })).lines).toEqual([
        "-right",
        "+left",
      ])
    }),
  )

  it.scoped("of a running thread ends at the last run that ended", () =>
    Effect.gen(function* () {
      const { heddle, thread, write } = yield* withTwoRuns
      yield* heddle.begin(thread, "edit")
      write({ "a.txt": "three\n" })

      expect((yield* diffOf(heddle)).lines).toEqual(["+two", "-old"])
      yield* heddle.refuses(diffOf(heddle, { to: "source:checkpoint:3" }), "RunNotEnded", "to")
    }),
  )

  it.scoped("refuses a checkpoint of another family, and a run without a snapshot", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles(() => ({
        capture: () => new SnapshotError({ message: "Too many files. Ignore some." }),
      }))
      yield* edit(thread, { "a.txt": "one\n" })
      yield* heddle.thread([], { threadId: "stranger" })

      yield* heddle.refuses(diffOf(heddle, { from: "stranger:checkpoint:0" }), "CheckpointNotFound", "from")
      yield* heddle.refuses(diffOf(heddle), "SnapshotMissing", "to")
    }),
  )
})
