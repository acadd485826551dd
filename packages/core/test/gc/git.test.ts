import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { write } from "../snapshots/world.ts"
import { makeGcWorld } from "./world.ts"

/** A deleted isolated fork of a clean repository, in which some git commands ran first. */
const deletedFork = async (...commands: ReadonlyArray<string>) => {
  const world = makeGcWorld({ a: "0", "out/b": "0" })
  world.commitAll()
  const git = (cwd: string, ...lines: ReadonlyArray<string>) => lines.map((line) => world.git(line, cwd))
  git(world.folder, "branch -M main", ...commands)
  const root = await world.live(({ create, isolate, leaveToGc }) =>
    Effect.gen(function* () {
      const fork = yield* isolate(yield* create("source"), "fork")
      return yield* leaveToGc(fork)
    }),
  )
  const expectKept = async (reason: string) =>
    expect((await world.gc()).folders).toEqual({
      removed: [],
      kept: [{ path: root, reason: expect.stringContaining(reason) }],
    })
  const expectRemoved = async () => expect((await world.gc()).folders).toEqual({ removed: [root], kept: [] })
  return { world, root, git, expectKept, expectRemoved }
}

describe("gc leaves the last ref to the commit that a fork began at", () => {
  const onFeat = ["checkout -b feat", "commit --allow-empty -m precious"]

  it.each([
    ["a branch that has gone", onFeat, ["checkout main", "branch -D feat"]],
    ["a detached HEAD", ["checkout --detach", "commit --allow-empty -m precious"], ["checkout main"]],
  ])("on %s", async (_, before, after) => {
    const { world, git, expectRemoved } = await deletedFork(...before)
    git(world.folder, ...after)

    await expectRemoved()
    expect(world.git("log --all --format=%s")).toContain("precious")
  })

  it("when that is the worktree's HEAD", async () => {
    const { world, root, git, expectKept } = await deletedFork(...onFeat)
    git(root, "checkout --detach")
    git(world.folder, "checkout main", "branch -D feat heddle/fork")

    await expectKept("no branch")
  })
})

describe("gc and edits that only the index tells of", () => {
  it.each(["--assume-unchanged", "--skip-worktree"])("keeps a file marked %s while it is edited", async (mark) => {
    const { root, git, expectKept, expectRemoved } = await deletedFork()
    git(root, `update-index ${mark} a`)
    write(root, { a: "person" })
    await expectKept('a person may have made: "a"')

    write(root, { a: "0", new: "committed" })
    git(root, "add new", "commit -m mine")
    await expectRemoved()
  })

  it("removes a sparse checkout", async () => {
    const { root, expectRemoved } = await deletedFork("sparse-checkout set --sparse-index in")
    expect(fs.existsSync(join(root, "out"))).toBe(false)
    await expectRemoved()
  })

  it.each([
    ["MM", "a", "0"],
    ["MD", "a", null],
    ["AM", "new", "other"],
    ["AD", "new", null],
  ])("keeps a staged version that the file no longer has: %s", async (status, path, content) => {
    const { world, root, git, expectKept } = await deletedFork()
    write(root, { [path]: "staged" })
    git(root, "add -A")
    write(root, { [path]: content })

    expect(world.git("status -s", root)).toBe(`${status} ${path}\n`)
    await expectKept(`staged changes that its files no longer have: "${path}"`)
  })
})

describe("gc and a locked worktree", () => {
  it("keeps it with the lock's reason, also while its folder is away", async () => {
    const { world, root, expectKept } = await deletedFork()
    world.git(`worktree lock --reason mine ${root}`)
    await expectKept('locked: "mine"')

    fs.rmSync(root, { recursive: true })
    await expectKept('locked: "mine"')
  })

  it("keeps it without a reason", async () => {
    const { world, root, expectKept } = await deletedFork()
    world.git(`worktree lock ${root}`)
    await expectKept("git worktree unlock")
  })

  it("removes one that git was still adding", async () => {
    const { world, root, expectRemoved } = await deletedFork()
    world.git(`worktree lock --reason initializing ${root}`)
    await expectRemoved()
  })
})
