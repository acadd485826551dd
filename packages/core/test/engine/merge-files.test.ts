import { chmodSync, readlinkSync, rmSync, statSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { SnapshotError } from "../../src/workspace/Snapshots.ts"
import { forkIsolated, readFiles, startWithFiles, writeFiles } from "./folder.ts"
import { transfersOf } from "./world.ts"

const lines = (text: string) => [...text].map((letter) => `${letter}\n`).join("")

const start = (original, tamper?, prepare = (_folder: string) => {}) =>
  Effect.gen(function* () {
    const world = yield* startWithFiles(tamper)
    const { heddle, thread } = world
    prepare(heddle.folder)
    yield* world.edit(thread, original)
    const fork = yield* forkIsolated(heddle, thread, "f")
    const merge = Effect.suspend(() =>
      heddle.dispatch({ type: "thread.merge_back", sourceThreadId: "f", targetThreadId: thread.id, files: true }),
    )
    return { ...world, fork, merge }
  })

describe("a merge of files", () => {
  it.scoped("joins both sides' lines in a run that can be undone and redone, and keeps the native session", () =>
    Effect.gen(function* () {
      const { heddle, thread, fork, merge, edit, write, files } = yield* start({ a: lines("12345"), old: "x" })
      yield* edit(fork, { a: lines("1234F"), old: null, "new/b": "b" })
      write({ a: lines("P2345") })
      expect((yield* merge).runId).toBe(`${thread.id}:run:2`)
      const merged = { a: lines("P234F"), "new/b": "b" }
      expect(files()).toEqual(merged)
      expect((yield* thread.get).runs[1]).toMatchObject({ kind: "merge", status: "completed" })
      expect(readFiles((yield* forkIsolated(heddle, thread, "later")).folder)).toEqual(merged)

      write({ mine: "mine" })
      yield* thread.rollback({ toRun: 1 })
      expect(files()).toEqual({ a: lines("P2345"), old: "x", mine: "mine" })
      yield* thread.rollback({ toRun: 2 })
      expect(files()).toEqual({ ...merged, mine: "mine" })

      yield* heddle.restart
      expect((yield* heddle.play(thread, "next")).prompt.text).toContain("merged into your folder")
      expect(heddle.puppet.opened.at(-1)).toBe("resume")
      expect(transfersOf(yield* thread.get)).toEqual(["merge_back: superseded", "merge_back: delta_context"])
    }),
  )

  it.scoped("applies only what is new, unless the last merge was undone", () =>
    Effect.gen(function* () {
      const { heddle, thread, fork, merge, edit, write, files } = yield* start({ a: "0" })
      yield* edit(fork, { a: "1" })
      yield* merge
      yield* heddle.refuses(merge, "NothingToMerge", "sourceThreadId")
      write({ a: "mine" })
      writeFiles(fork.folder, { b: "by hand" })
      yield* merge
      expect(files()).toEqual({ a: "mine", b: "by hand" })

      write({ a: "1" })
      yield* thread.rollback({ toRun: 1 })
      expect(files()).toEqual({ a: "0" })
      yield* merge
      expect(files()).toEqual({ a: "1", b: "by hand" })
    }),
  )

  it.scoped("lists every conflict, and changes nothing", () =>
    Effect.gen(function* () {
      const original = { text: "0\n", binary: "\0", gone: "0", clean: "0" }
      const link = (folder: string, target: string) => {
        rmSync(join(folder, "link"), { force: true })
        symlinkSync(target, join(folder, "link"))
      }
      const { heddle, fork, merge, edit, write, files } = yield* start(original, undefined, (at) => link(at, "0"))
      yield* edit(fork, {
        text: "f\n",
        binary: "\0f",
        gone: null,
        added: "f",
        "x/y": "f",
        z: "f",
        env: "f",
        clean: "f",
      })
      write({ text: "p\n", binary: "\0p", gone: "p", added: "p", x: "p", "z/y": "p", env: "p", ".gitignore": "env" })
      link(fork.folder, "f")
      link(heddle.folder, "p")
      const before = files()

      const { conflicts } = yield* heddle.refuses(merge, "MergeConflict", "files")
      expect(Object.fromEntries(conflicts.map(({ path, reason }) => [path, reason]))).toEqual({
        text: "same_lines",
        binary: "binary",
        gone: "deleted_and_modified",
        added: "both_added",
        "x/y": "file_and_folder",
        z: "file_and_folder",
        env: "not_captured",
        link: "symlink",
      })
      expect(files()).toEqual(before)
    }),
  )

  it.scoped("takes modes, links, binaries, a file that became a folder, and what both did alike", () =>
    Effect.gen(function* () {
      const { heddle, fork, merge, edit, write, files } = yield* start({ run: "0", binary: "\0", x: "0", "y/z": "0" })
      writeFiles(fork.folder, { x: null, y: null })
      yield* edit(fork, { binary: "\0f", "x/in": "f", y: "f", same: "s" })
      chmodSync(join(fork.folder, "run"), 0o755)
      symlinkSync("run", join(fork.folder, "link"))
      write({ run: "p", same: "s" })
      yield* merge

      expect(files()).toEqual({ run: "p", binary: "\0f", "x/in": "f", y: "f", same: "s" })
      expect(statSync(join(heddle.folder, "run")).mode & 0o100).toBe(0o100)
      expect(readlinkSync(join(heddle.folder, "link"))).toBe("run")
    }),
  )

  it.scoped("does not write under another thread's run", () =>
    Effect.gen(function* () {
      const { heddle, thread, fork, merge, edit } = yield* start({ a: "0" })
      yield* edit(fork, { a: "1" })
      const turn = yield* heddle.begin(yield* thread.fork(), "at work")
      const { conflicts } = yield* heddle.refuses(merge, "MergeConflict", "files")
      expect(conflicts).toEqual([{ path: "a", reason: "in_use" }])
      yield* turn.complete
    }),
  )

  it.scoped("names a file that somebody saved while it was writing, and does not count that as merged", () =>
    Effect.gen(function* () {
      let meanwhile = () => {}
      const { thread, fork, merge, edit, write, files } = yield* start({ a: lines("12345") }, (real) => ({
        apply: (folder, step) => Effect.zipRight(Effect.sync(meanwhile), real.apply(folder, step)),
      }))
      yield* edit(fork, { a: lines("1234F"), b: "1" })
      meanwhile = () => write({ a: lines("P2345") })
      yield* merge
      expect(files()).toEqual({ a: lines("P2345"), b: "1" })
      expect((yield* thread.get).turnItems.at(-1)).toMatchObject({ text: expect.stringContaining('Not "a"') })

      meanwhile = () => {}
      yield* merge
      expect(files()).toEqual({ a: lines("P234F"), b: "1" })
    }),
  )

  it.scoped("is reverted at the next start if it was cut off after writing", () =>
    Effect.gen(function* () {
      const disk = { writesLeft: Number.POSITIVE_INFINITY }
      const broken = new SnapshotError({ message: "The disk is gone." })
      const { heddle, thread, fork, merge, edit, files } = yield* start({ a: "0" }, (real) => ({
        apply: (folder, step) =>
          Effect.suspend(() => {
            if (disk.writesLeft-- <= 0) return broken
            return Effect.zipLeft(real.apply(folder, step), disk.writesLeft === 0 ? broken : Effect.void)
          }),
      }))
      yield* edit(fork, { a: "1", b: "1" })
      disk.writesLeft = 1
      expect((yield* Effect.flip(merge))._tag).toBe("RestoreFailed")
      expect(files()).toEqual({ a: "1", b: "1" })

      disk.writesLeft = Number.POSITIVE_INFINITY
      yield* heddle.crash
      expect(files()).toEqual({ a: "0" })
      expect(yield* thread.get).toMatchObject({ runs: [{ kind: "turn" }], contextTransfers: [] })
      yield* merge
      expect(files()).toEqual({ a: "1", b: "1" })
    }),
  )
})
