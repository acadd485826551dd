import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { startProject } from "./project.ts"

describe("an isolated fork at latest_stable", () => {
  it.scoped("takes an idle thread's folder as it is, and its hand edits stay out of diffs, rollbacks and merges", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit, merge } = yield* startProject()
      yield* edit(main, { "a.txt": "1\n" })
      main.write({ "mine.txt": "committed" })
      main.git("add mine.txt", "commit -m mine")
      main.write({ "draft.txt": "by hand" })

      const fork = yield* isolate("fork")
      expect(fork.git("status --short")).toBe(" M a.txt\n?? draft.txt")
      yield* edit(fork, { "b.txt": "agent" })
      expect((yield* heddle.api["thread.diff"]({ threadId: "fork" })).files).toMatchObject([{ path: "b.txt" }])
      const sourcePoint = { type: "checkpoint", checkpointId: "fork:checkpoint:0" } as const
      expect((yield* isolate("again", { sourceThreadId: "fork", sourcePoint })).read("draft.txt")).toBe("by hand")

      main.write({ "draft.txt": null })
      yield* merge("fork")
      expect(main.git("status --short")).toBe(" M a.txt\n?? b.txt")
      yield* fork.rollback({ toRun: 0, of: main })
      expect(fork.git("status --short")).toBe("?? draft.txt")
    }),
  )

  it.scoped("takes nothing of the run that its source is in", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit } = yield* startProject()
      yield* edit(main, { "a.txt": "1\n" })
      const turn = yield* heddle.begin(main, "more")
      main.write({ "a.txt": "half" })

      expect((yield* isolate("fork")).read("a.txt")).toBe("1\n")
      yield* Effect.zipRight(turn.complete, main.idle)
    }),
  )
})

describe("an isolated fork at a named run", () => {
  const at = (ordinal: number) => ({ sourcePoint: { type: "run", runId: `main:run:${ordinal}` } }) as const

  it.scoped("starts from that run's commit, and merges into a parent that has gone on", () =>
    Effect.gen(function* () {
      const { main, isolate, edit, merge } = yield* startProject()
      yield* edit(main, { "a.txt": "1\n" }, "commit -am agent")
      yield* edit(main, { "b.txt": "2\n" })
      main.write({ "mine.txt": "mine" })
      main.git("add mine.txt", "commit -m mine")

      const fork = yield* isolate("fork", at(2))
      expect([fork.git("log -1 --format=%s"), fork.git("status --short")]).toEqual(["agent", "?? b.txt"])
      const early = yield* isolate("early", { sourcePoint: { type: "before_run", runId: "main:run:1" } })
      expect([early.git("log --format=%s"), early.git("status --short")]).toEqual(["all", ""])

      yield* edit(fork, { "c.txt": "3\n" })
      yield* merge("fork")
      expect(main.git("status --short")).toBe("?? b.txt\n?? c.txt")
    }),
  )

  it.scoped("starts at the present HEAD, and says so, if the repository has lost that commit", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit } = yield* startProject()
      yield* edit(main, { "b.txt": "1\n" })
      const lostCommit = main.git("rev-parse HEAD")
      main.git("commit --amend -m reworded", "reflog expire --expire=now --all", "gc --prune=now")

      const fork = yield* isolate("fork", at(1))
      expect([fork.git("log --format=%s"), fork.git("status --short")]).toEqual(["reworded", "?? b.txt"])
      const { events } = yield* heddle.api["events.read"]({ threadId: "fork", limit: 1 })
      expect(events[0]?.data).toMatchObject({ isolation: { lostCommit } })
    }),
  )

  it.scoped("is a plain folder if the repository had no commit then", () =>
    Effect.gen(function* () {
      const { main, isolate, edit } = yield* startProject()
      main.git("checkout --orphan fresh")
      yield* edit(main, { "b.txt": "1\n" })
      main.git("commit -m first")

      const fork = yield* isolate("fork", at(1))
      expect([(yield* fork.get).thread.branch, fork.read("b.txt")]).toEqual([null, "1\n"])
    }),
  )

  it.scoped("is a worktree also when the run's own folder has gone with its thread", () =>
    Effect.gen(function* () {
      const { heddle, isolate, edit } = yield* startProject()
      yield* edit(yield* isolate("middle"), { "a.txt": "1\n" }, "commit -am middle")
      yield* isolate("last", { sourceThreadId: "middle" })
      yield* heddle.dispatch({ type: "thread.delete", threadId: "middle" })

      const sourcePoint = { type: "run", runId: "middle:run:1" } as const
      expect((yield* isolate("fork", { sourceThreadId: "last", sourcePoint })).git("log -1 --format=%s")).toBe("middle")
    }),
  )
})

describe("a fork before a run", () => {
  const before = (ordinal: number) => ({ sourcePoint: { type: "before_run", runId: `main:run:${ordinal}` } }) as const

  it.scoped("has the conversation before it and the files as it found them, also while it runs", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit } = yield* startProject()
      yield* edit(main, { "a.txt": "1\n" })
      main.write({ "hand.txt": "between" })
      const turn = yield* heddle.begin(main, "second")
      main.write({ "a.txt": "2\n" })
      yield* main.post("third")

      const [first, second] = [yield* isolate("first", before(1)), yield* isolate("second", before(2))]
      expect([yield* first.prompts, first.git("status --short")]).toEqual([[], ""])
      expect([yield* second.prompts, second.read("a.txt"), second.read("hand.txt")]).toEqual([
        ["edit"],
        "1\n",
        "between",
      ])
      expect(yield* (yield* isolate("shared", { ...before(2), workspace: "shared" })).prompts).toEqual(["edit"])
      yield* heddle.refuses(isolate("queued", before(3)), "RunNotEnded", "sourcePoint.runId")
      yield* heddle.refuses(isolate("missing", before(4)), "RunNotFound", "sourcePoint.runId")
      yield* turn.complete
    }),
  )
})

describe("an isolated thread that is no fork", () => {
  it.scoped("works in a worktree with the folder as it is, or as baseRef has it", () =>
    Effect.gen(function* () {
      const { main, create, edit } = yield* startProject()
      main.write({ "a.txt": "1\n" })
      main.git("tag v1", "commit -am next")
      main.write({ "draft.txt": "by hand" })

      const now = yield* create("now", { workspace: "isolated", setup: "echo made > made.txt" })
      const old = yield* create("old", { workspace: "isolated", baseRef: "v1" })
      expect(now.git("status --short --branch")).toBe("## heddle/now\n?? draft.txt")
      expect([old.git("status --short --branch"), old.read("a.txt")]).toEqual(["## heddle/old", "0\n"])

      yield* edit(now, { "a.txt": "agent" })
      yield* now.rollback({ toRun: 0 })
      expect(now.git("status --short")).toBe("?? draft.txt\n?? made.txt")
      expect(main.git("status --short")).toBe("?? draft.txt")
    }),
  )

  it.scoped("is refused without a folder, with a ref that names nothing, and under a taken id", () =>
    Effect.gen(function* () {
      const { heddle, main, create } = yield* startProject()
      const isolated = { workspace: "isolated" } as const
      yield* heddle.refuses(create("t", { ...isolated, worktreePath: undefined }), "InvalidRequest", "worktreePath")
      yield* heddle.refuses(create("t", { ...isolated, baseRef: "--all" }), "InvalidRequest", "baseRef")
      yield* heddle.refuses(create("t", { ...isolated, branch: "mine" }), "InvalidRequest", "branch")
      yield* heddle.refuses(create("t", { baseRef: "main" }), "InvalidRequest", "baseRef")
      yield* heddle.refuses(create("main", isolated), "ThreadExists", "threadId")
      expect(main.git("branch --format=%(refname:short)")).toBe("main")
    }),
  )
})
