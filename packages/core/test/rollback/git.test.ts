import { describe, expect, it } from "@effect/vitest"
import { checkpointIdFor } from "@heddle/contracts"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { SnapshotError } from "../../src/workspace/Snapshots.ts"
import { forkIsolated, readFiles } from "../engine/folder.ts"
import { shellIn, startProject } from "./project.ts"

const original = { a: "0\n", b: "0\n" }
const COMMIT = "echo 1 > a; git commit -qam 'Change a'"
const STATE =
  "git symbolic-ref -q HEAD || true; git rev-parse -q --verify HEAD || true; git for-each-ref; git ls-files --stage; git status --porcelain"
const PRUNE = "git reflog expire --expire=now --all; rm -f .git/ORIG_HEAD; git gc -q --prune=now"

describe("a rollback names the commits that it leaves", () => {
  it.scoped("in its preview, in its receipt however often it is sent, and without writing to the repository", () =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh, preview, files } = yield* startProject(original)
      yield* run("echo 1 > a")
      yield* run("git commit -qam 'Change a'")
      const leftAlone = [{ kind: "commit", detail: sh("git log -1 --format='%h %s'") }]
      const repository = readFiles(`${heddle.folder}/.git`)

      expect(yield* preview(1)).toEqual({ files: [], conflicts: [], leftAlone })
      yield* preview(0, { resetGit: true })
      const checkpointId = checkpointIdFor(thread.id, 0)
      const rollback = heddle.dispatch({
        type: "checkpoint.rollback",
        commandId: "back",
        threadId: thread.id,
        checkpointId,
      })
      const receipt = yield* rollback
      expect([receipt.leftAlone, files()]).toEqual([leftAlone, original])
      expect(yield* rollback).toEqual(receipt)
      expect(readFiles(`${heddle.folder}/.git`)).toEqual(repository)
    }),
  )

  it.scoped(
    "to the model: once, again if that turn is rolled back, and not once they are part of the thread or gone",
    () =>
      Effect.gen(function* () {
        const { thread, heddle, run } = yield* startProject(original)
        const told = Effect.map(heddle.play(thread, "next"), ({ prompt }) => prompt.text.match(/Change \w/g) ?? [])
        yield* run(COMMIT)
        yield* run("echo 1 > b; git commit -qam 'Change b'")
        yield* thread.rollback({ toRun: 1 })
        yield* thread.rollback({ toRun: 0 })
        expect([(yield* told).sort(), yield* told]).toEqual([["Change a", "Change b"], []])
        expect((yield* thread.get).visibleTurnItems[1].item).toMatchObject({ type: "handoff", leftAlone: [{}, {}] })

        yield* thread.rollback({ toRun: 3 })
        expect(yield* told).toEqual([])
        yield* thread.rollback({ toRun: 1 })
        expect(yield* told).toEqual(["Change b"])
        yield* thread.rollback({ toRun: 0, resetGit: true })
        expect(yield* told).toEqual([])
      }),
  )

  it.scoped.each([
    ["echo 1 > a; git stash -q", [{ kind: "stash", detail: expect.stringMatching(/^stash@\{0\} \w{7} WIP on main/) }]],
    ["echo 1 > a; git add a", [{ kind: "staged", detail: "a" }]],
    ["git branch spare", [{ kind: "branch", detail: "spare is new" }]],
    ["git branch -qD old", [{ kind: "branch", detail: expect.stringMatching(/^old is deleted, and was at \w{7}$/) }]],
    [
      `git switch -q old; ${COMMIT}; git switch -q main`,
      [{ kind: "commit", detail: expect.stringContaining("Change a") }],
    ],
    [`${COMMIT}; git reset -q --hard HEAD~`, []],
    ["rm -rf .git", [{ kind: "repository", detail: ".git" }]],
  ] as const)("and what else the run did to the repository: %s", ([command, left]) =>
    Effect.gen(function* () {
      const { thread, run, sh } = yield* startProject(original)
      sh("git branch old")
      yield* run(command)
      expect((yield* thread.rollback({ toRun: 0 })).leftAlone).toEqual(left)
    }),
  )
})

describe("on another branch", () => {
  const OTHER = "git switch -qc other; echo other > b; git commit -qam other; git switch -q main"

  it.scoped.each([
    ["a run", "git switch -q other", "true", ["b"]],
    ["a person", "echo 1 > a", "git switch -q other", ["a"]],
    [
      "a person, with a detached HEAD",
      "echo 1 > a",
      "git switch -q --orphan unrelated; git commit -qm x --allow-empty; echo 1 > a; git switch -q --detach",
      ["a"],
    ],
  ] as const)("that %s switched to, a rollback's files are a conflict", ([, command, byHand, paths]) =>
    Effect.gen(function* () {
      const { run, sh, conflicts } = yield* startProject({ b: "0\n" })
      sh(OTHER)
      yield* run(command)
      sh(byHand)
      expect(yield* conflicts(0, paths)).toContain('was on branch "main"')
    }),
  )

  it.scoped("that was made from the checkpoint's commit, it is only reported", () =>
    Effect.gen(function* () {
      const { thread, run, files } = yield* startProject(original)
      yield* run("git switch -qc feature; echo 1 > a")

      const { leftAlone } = yield* thread.rollback({ toRun: 0 })
      expect(leftAlone).toContainEqual({
        kind: "branch",
        detail: expect.stringContaining('HEAD is on branch "feature"'),
      })
      expect(files()).toEqual(original)
    }),
  )
})

it.scoped("the files of a stash that a run popped are a conflict to remove", () =>
  Effect.gen(function* () {
    const { run, sh, conflicts } = yield* startProject(original)
    sh("echo mine > a; git stash -q")
    yield* run("git stash pop -q")
    expect(yield* conflicts(0, ["a"])).toContain("only copy of the stash")
  }),
)

it.scoped("a merge that a run left half done is a conflict, and cannot be reset, until it is aborted", () =>
  Effect.gen(function* () {
    const { thread, heddle, run, sh, preview, conflicts, files } = yield* startProject(original)
    sh("git switch -qc other; echo 2 > a; git commit -qam other; git switch -q main; echo 3 > a; git commit -qam main")
    yield* run("git merge other || true")

    expect(yield* conflicts(0, ["a"])).toContain("A merge that a run left is under way")
    expect((yield* preview(0)).leftAlone).toEqual([{ kind: "repository", detail: "a merge is under way" }])
    yield* heddle.refuses(thread.rollback({ toRun: 0, resetGit: true, force: true }), "RollbackConflict", "resetGit")
    sh("git merge --abort")
    expect([(yield* thread.rollback({ toRun: 0 })).leftAlone, files().a]).toEqual([[], "3\n"])
  }),
)

it.scoped("a branch is named if a person has amended the run's commit on it", () =>
  Effect.gen(function* () {
    const { run, sh, preview } = yield* startProject(original)
    yield* run(COMMIT)
    sh("git commit -q --amend -m Reworded")
    expect((yield* preview(0)).leftAlone).toEqual([{ kind: "branch", detail: expect.stringMatching(/^main is at /) }])
  }),
)

describe("resetGit", () => {
  it.scoped.each([
    [[COMMIT]],
    [
      [
        "echo 1 > a",
        "git commit -qam one",
        "echo new > c; git add c; git commit -qm two; echo staged > b; git add b; echo later > b",
      ],
    ],
    [[`git switch -qc feature; ${COMMIT}`, "git switch -q main; git merge -q feature"]],
    [["git switch -q other"]],
    [[`git switch -q --detach; ${COMMIT}`]],
    [["echo 1 > a; git commit -qa --amend -m rewritten"]],
    [["git rm -q a; git commit -qm gone; mkdir a; echo 1 > a/b; git add -A"]],
  ])("takes the repository back, and its undo forward, across git gc: %j", ([commands]) =>
    Effect.gen(function* () {
      const { thread, run, sh, files } = yield* startProject(original)
      sh(
        "git switch -qc other --no-track; echo other > other; git add other; git commit -qm other; git switch -q main; git commit -qm second --allow-empty; echo mine > mine; git add mine",
      )
      const before = [sh(STATE), files()]
      yield* Effect.forEach(commands, (command) => run(command))
      const after = [sh(STATE), files()]

      sh(PRUNE)
      expect((yield* thread.rollback({ toRun: 0, resetGit: true })).leftAlone).toEqual([])
      expect([sh(STATE), files()]).toEqual(before)
      sh(PRUNE)
      yield* thread.rollback({ toRun: commands.length, resetGit: true })
      expect([sh(STATE), files()]).toEqual(after)
      sh("git fsck --strict --no-dangling")
    }),
  )

  it.scoped("works after a rollback that left the commits, and a plain undo brings them back", () =>
    Effect.gen(function* () {
      const { thread, run, sh, preview } = yield* startProject(original)
      const before = sh(STATE)
      yield* run(COMMIT)
      const after = sh(STATE)
      yield* thread.rollback({ toRun: 0 })

      const [from, to] = [sh("git rev-parse HEAD"), sh("git rev-parse HEAD~")]
      expect((yield* preview(0, { resetGit: true })).git).toEqual({
        from: { commit: from, branch: "main" },
        to: { commit: to, branch: "main" },
      })
      yield* thread.rollback({ toRun: 0, resetGit: true })
      expect(sh(`${PRUNE}; ${STATE}`)).toBe(before)
      yield* thread.rollback({ toRun: 1 })
      expect(sh(STATE)).toBe(after)
      yield* thread.rollback({ toRun: 0 })
      expect(sh("git rev-parse HEAD")).toBe(from)
    }),
  )

  it.scoped("goes back to before a repository's first commit", () =>
    Effect.gen(function* () {
      const { thread, run, sh } = yield* startProject(original, { plain: true })
      const before = sh(`git init -q -b main; ${STATE}`)
      yield* run("git add -A; git commit -qm first")
      yield* thread.rollback({ toRun: 0, resetGit: true })
      expect(sh(STATE)).toBe(before)
    }),
  )

  it.scoped("keeps a person's commit from before the run, and what they have staged elsewhere since", () =>
    Effect.gen(function* () {
      const { thread, run, sh } = yield* startProject(original)
      yield* run("echo 1 > b")
      sh("git commit -qam mine")
      yield* run(COMMIT)
      sh("echo new > c; git add c")
      yield* thread.rollback({ toRun: 1, resetGit: true })
      expect(sh("git log -1 --format=%s; git status --porcelain")).toBe("mine\nA  c")
    }),
  )

  it.scoped("takes an isolated fork's own branch back over inherited commits, and not its source's", () =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh } = yield* startProject(original)
      yield* run(COMMIT)
      const fork = yield* forkIsolated(heddle, thread, "fork", 1)
      yield* fork.rollback({ toRun: 0, of: thread, resetGit: true })
      const log = "git log -1 --format=%s; git status --porcelain"
      expect([shellIn(fork.folder, log), sh(log)]).toEqual(["start", "Change a"])
    }),
  )

  it.scoped.each([
    ["git push -q origin main", "was pushed: it is on origin/main"],
    ["git commit -qm mine --allow-empty", 'has been built on, on branch "main"'],
    [
      "git switch -qc mine; git commit -qm mine --allow-empty; git switch -q main",
      'has been built on, on branch "mine"',
    ],
    ["echo staged > a; git add a; echo 1 > a", 'the only copy of a version of "a"'],
    ["git rev-parse HEAD > .git/MERGE_HEAD", "A merge is under way"],
  ])("is refused, even by force, after %s", ([byHand, reason]) =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh, preview } = yield* startProject(original)
      const remote = yield* scratchFolder
      sh(`git init -q --bare ${remote}; git remote add origin ${remote}; git push -q origin main`)
      yield* run(COMMIT)
      const state = sh(`${byHand}; ${STATE}`)

      const rollback = thread.rollback({ toRun: 0, resetGit: true, force: true })
      expect((yield* heddle.refuses(rollback, "RollbackConflict", "resetGit")).message).toContain(reason)
      yield* heddle.refuses(preview(0, { resetGit: true }), "RollbackConflict", "resetGit")
      expect(sh(STATE)).toBe(state)
    }),
  )

  it.scoped("is not reverted over a commit that a person has made since, and the thread goes on", () =>
    Effect.gen(function* () {
      let failures = 1
      const { thread, run, sh } = yield* startProject(original, {
        tamper: (real) => ({
          apply: (folder, step) =>
            Effect.tap(real.apply(folder, step), () => {
              if (failures-- <= 0) return Effect.void
              shellIn(folder, "git commit -q --allow-empty -m Mine")
              return new SnapshotError({ message: "Cut off." })
            }),
        }),
      })
      yield* run(COMMIT)
      yield* Effect.flip(thread.rollback({ toRun: 0, resetGit: true }))

      yield* run("true")
      expect([sh("git log -1 --format=%s; cat a"), yield* thread.statuses]).toEqual([
        "Mine\n1",
        ["completed", "completed"],
      ])
    }),
  )

  it.scoped("is reverted with the files if the rollback fails afterwards, or git cannot take its lock", () =>
    Effect.gen(function* () {
      let failures = 1
      const { thread, run, sh } = yield* startProject(original, {
        tamper: (real) => ({
          apply: (folder, step) =>
            Effect.tap(real.apply(folder, step), () =>
              failures-- > 0 ? new SnapshotError({ message: "Cut off." }) : Effect.void,
            ),
        }),
      })
      yield* run(`git switch -qc feature; ${COMMIT}`)
      const state = sh(STATE)
      const failed = Effect.flip(thread.rollback({ toRun: 0, resetGit: true }))

      expect([(yield* failed)._tag, sh(STATE)]).toEqual(["RestoreFailed", state])
      sh("touch .git/index.lock")
      expect((yield* failed).message).toContain("nothing was changed")
      expect([sh(`rm .git/index.lock; ${STATE}`), yield* thread.statuses]).toEqual([state, ["completed"]])
    }),
  )
})
