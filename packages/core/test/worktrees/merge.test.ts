import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { gitSnapshots } from "../../src/workspace/git/layer.ts"
import { SnapshotError, Snapshots, type Step } from "../../src/workspace/Snapshots.ts"
import { startProject } from "./project.ts"

describe("merge.preview", () => {
  it.scoped("gives what the merge then writes, hand edits included, and changes nothing", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit, merge } = yield* startProject({ "a.txt": "1\n2\n3\n4\n" })
      const fork = yield* isolate("fork")
      const preview = heddle.api["merge.preview"]({ sourceThreadId: "fork" })
      expect(yield* preview).toEqual({ files: [], patch: "", conflicts: [], commits: [], commitsRefused: null })
      yield* edit(fork, { "a.txt": "1\n2\n3\nfork\n" })
      fork.write({ "hand.txt": "by hand\n" })
      main.write({ "a.txt": "main\n2\n3\n4\n" })

      const log = yield* heddle.log
      const { files, patch } = yield* preview
      expect([yield* heddle.log, main.git("status --short")]).toEqual([log, " M a.txt"])
      expect(files).toEqual([
        { path: "a.txt", kind: "modified", additions: 1, deletions: 1 },
        { path: "hand.txt", kind: "added", additions: 1, deletions: 0 },
      ])

      yield* merge("fork")
      expect((yield* preview).files).toEqual([])
      execFileSync("git", ["apply", "--reverse"], { cwd: main.folder, input: patch })
      expect([main.git("status --short"), main.read("a.txt")]).toEqual([" M a.txt", "main\n2\n3\n4\n"])
    }),
  )

  it.scoped("gives the conflicts and no file, and fails as the merge would", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit } = yield* startProject()
      const preview = (sourceThreadId: string) => heddle.api["merge.preview"]({ sourceThreadId })
      const fork = yield* isolate("fork")
      yield* edit(fork, { "a.txt": "fork\n", "b.txt": "fork" })
      main.write({ "a.txt": "main\n" })

      expect(yield* preview("fork")).toMatchObject({ files: [], conflicts: [{ path: "a.txt", reason: "same_lines" }] })
      expect((yield* preview((yield* main.fork()).id)).files).toEqual([])
      yield* heddle.refuses(preview("main"), "NotAFork", "sourceThreadId")
      const turn = yield* heddle.begin(fork, "more")
      yield* heddle.refuses(preview("fork"), "ThreadBusy", "sourceThreadId")
      yield* turn.complete
    }),
  )
})

describe("keepCommits", () => {
  const keep = { keepCommits: true }

  /** A fork with two commits and an uncommitted file, of a parent with a staged file of its own. */
  const withCommits = (options?: Parameters<typeof startProject>[1]) =>
    Effect.gen(function* () {
      const project = yield* startProject({ "app/gone": "0" }, options)
      const { heddle, main, isolate, edit } = project
      const fork = yield* isolate("fork")
      yield* edit(fork, { "a.txt": "1\n", "app/gone": null }, "commit -am first")
      yield* edit(fork, { "b.txt": "2\n", "loose.txt": "3\n" }, "add b.txt", "commit -m second")
      main.write({ "staged.txt": "mine" })
      main.git("add staged.txt")
      const state = () => main.git("log --format=%s", "status --short")
      return { ...project, fork, state, preview: heddle.api["merge.preview"]({ sourceThreadId: "fork" }) }
    })
  type Project = Effect.Effect.Success<ReturnType<typeof withCommits>>

  const BEFORE = "all\nA  staged.txt"
  const AFTER = "second\nfirst\nall\nA  staged.txt\n?? loose.txt"

  it.scoped("moves the parent's branch to the commits that the preview names, and resetGit takes it back", () =>
    Effect.gen(function* () {
      const { heddle, main, fork, merge, preview, state } = yield* withCommits()
      const commits = [{ id: fork.git("rev-parse HEAD"), subject: "second" }, { subject: "first" }]
      expect(yield* preview).toMatchObject({ commits, commitsRefused: null })

      yield* merge("fork", keep)
      expect([state(), (yield* preview).commits]).toEqual([AFTER, []])

      const rollBack = (to: number, resetGit: boolean) =>
        heddle.dispatch({
          type: "checkpoint.rollback",
          threadId: "main",
          checkpointId: `main:checkpoint:${to}`,
          resetGit,
        })
      yield* rollBack(0, true)
      expect(state()).toBe(BEFORE)
      yield* rollBack(1, true)
      expect(state()).toBe(AFTER)
      const { leftAlone } = yield* rollBack(0, false)
      expect([leftAlone?.map(({ kind }) => kind), main.read("a.txt")]).toEqual([["commit", "commit"], "0\n"])
    }),
  )

  it.scoped("brings the commits after their files, in a run of its own", () =>
    Effect.gen(function* () {
      const { heddle, merge, state } = yield* withCommits()
      yield* merge("fork")
      const uncommitted = state()
      expect(yield* merge("fork", keep)).toMatchObject({ runId: "main:run:2" })
      expect(state()).toBe(AFTER)

      const checkpointId = "main:checkpoint:1"
      yield* heddle.dispatch({ type: "checkpoint.rollback", threadId: "main", checkpointId, resetGit: true })
      expect(state()).toBe(uncommitted)
    }),
  )

  it.scoped("is refused while the parent has gone on, and works once the fork is rebased", () =>
    Effect.gen(function* () {
      const { heddle, main, fork, merge, state } = yield* withCommits()
      main.git("commit -m mine")
      const { message } = yield* heddle.refuses(merge("fork", keep), "MergeConflict", "keepCommits")
      expect(message).toContain('Branch "main" has commits that the fork lacks')

      fork.git("rebase main")
      yield* merge("fork", keep)
      expect(state()).toBe("second\nfirst\nmine\nall\n?? loose.txt")
    }),
  )

  it.scoped.each<[string, (project: Project) => unknown]>([
    ["on no branch", ({ main }) => main.git("checkout --detach")],
    ["A merge is under way", ({ main }) => main.write({ ".git/MERGE_HEAD": main.git("rev-parse HEAD") })],
    [
      'staged other changes to "a.txt"',
      ({ main }) => [main.write({ "a.txt": "staged" }), main.git("add a.txt"), main.write({ "a.txt": "0\n" })],
    ],
  ])("is refused, as the preview says: %s", ([reason, change]) =>
    Effect.gen(function* () {
      const project = yield* withCommits()
      change(project)
      const before = project.state()

      expect((yield* project.preview).commitsRefused).toContain(reason)
      const { message } = yield* project.heddle.refuses(project.merge("fork", keep), "MergeConflict", "keepCommits")
      expect([message, project.state()]).toEqual([expect.stringContaining(reason), before])
    }),
  )

  it.scoped("is refused if it would bring commits unnamed, or changes outside the parent's folder", () =>
    Effect.gen(function* () {
      const { heddle, main, create, isolate, edit } = yield* startProject({ "app/a": "0" })
      main.git("branch old", "commit --allow-empty -m base")
      yield* create("app", { worktreePath: join(main.folder, "app") })
      yield* edit(yield* isolate("fork", { sourceThreadId: "app" }), { "../a.txt": "1" }, "commit -am top")
      const refusal = Effect.map(heddle.api["merge.preview"]({ sourceThreadId: "fork" }), (it) => it.commitsRefused)

      expect(yield* refusal).toContain('They change "a.txt", outside')
      main.git("switch old")
      expect(yield* refusal).toContain("lacks the commit that the fork began at")
    }),
  )

  it.scoped("leaves neither the files nor the commits if it fails after writing both", () =>
    Effect.gen(function* () {
      let hasFailed = false
      const failingOnce = Effect.map(Snapshots, (real) => ({
        ...real,
        apply: (folder: string, step: Step) =>
          Effect.tap(real.apply(folder, step), () => {
            if (hasFailed || !folder.endsWith("project")) return Effect.void
            hasFailed = true
            return new SnapshotError({ message: "The disk is full." })
          }),
      }))
      const store = gitSnapshots({ directory: yield* scratchFolder, exclude: [] })
      const { merge, state } = yield* withCommits({
        snapshots: Layer.provide(Layer.effect(Snapshots, failingOnce), store),
      })

      expect([(yield* Effect.flip(merge("fork", keep)))._tag, state()]).toEqual(["RestoreFailed", BEFORE])
      yield* merge("fork", keep)
      expect(state()).toBe(AFTER)
    }),
  )
})
