import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { type Files, read, write } from "../snapshots/world.ts"
import { makeGcWorld } from "./world.ts"

type Options = { readonly repository?: boolean; readonly subfolder?: string; readonly run?: Files | null }

/** An isolated fork of a folder with uncommitted changes, which has run and was deleted. */
const deletedFork = async ({ repository = true, subfolder = "", run = { "app/a": "agent" } }: Options = {}) => {
  const world = makeGcWorld({ "app/a": "0", top: "0", "in.log/a": "0", ".gitignore": "*.log" })
  if (repository) world.commitAll()
  const folder = await world.live(({ create, edit, isolate, leaveToGc }) =>
    Effect.gen(function* () {
      const source = yield* create("source", join(world.folder, subfolder))
      yield* edit(source, { uncommitted: "1", "source.log": "1" })
      const fork = yield* isolate(source, "fork")
      if (run !== null) yield* edit(fork, run)
      return yield* leaveToGc(fork)
    }),
  )
  return { world, root: join(folder, subfolder === "" ? "." : "..") }
}

describe("gc removes a deleted fork's folder", () => {
  it.each<[string, Options]>([
    ["that is as its last run left it", {}],
    ["that never ran", { run: null }],
    ["outside of a repository", { repository: false }],
    ["in a subfolder", { subfolder: "app" }],
  ])("%s, but its ignored files only when told to", async (_, options) => {
    const { world, root } = await deletedFork(options)
    write(root, { "app/new.log": "ignored", ...(options.repository === false && { "top.log": "1" }) })

    expect((await world.gc()).folders).toEqual({
      removed: [],
      kept: [{ path: root, reason: expect.stringContaining("app/new.log") }],
    })
    expect((await world.gc({ ignored: true })).folders).toEqual({ removed: [root], kept: [] })

    expect(fs.existsSync(root)).toBe(false)
    expect(Object.keys(read(world.folder)).filter((path) => /heddle\/.|worktrees\/./.test(path))).toEqual([])
  })

  it("whose changes are committed, and leaves the branch", async () => {
    const { world, root } = await deletedFork()
    write(root, { top: "person" })
    for (const command of ["add -A", "commit -m mine"]) world.git(command, root)

    expect((await world.gc()).folders.removed).toEqual([root])
    expect(world.git("show heddle/fork:top")).toBe("person")
  })

  it("that was deleted by hand, from the repository's list", async () => {
    const { world, root } = await deletedFork()
    fs.rmSync(root, { recursive: true })

    await world.gc()

    expect(world.git("worktree list")).not.toContain(root)
  })

  it("but not in a dry run, which tells the same and changes no file", async () => {
    const { world } = await deletedFork()
    const files = () => ["project", "data/folders", "data/snapshots"].map((path) => read(join(world.home, path)))
    const before = files()

    const { snapshots, folders } = await world.gc({ dryRun: true })

    expect(files()).toEqual(before)
    expect(snapshots.objects).toBeGreaterThan(0)
    expect(await world.gc()).toMatchObject({ snapshots, folders })
  })
})

describe("gc keeps a deleted fork's folder", () => {
  type World = ReturnType<typeof makeGcWorld>
  const edit = (_: World, root: string) => write(root, { top: "person" })
  const commitDetached = (world: World, root: string) => {
    for (const command of ["checkout --detach", "add -A", "commit -m mine"]) world.git(command, root)
  }

  it.each<[string, Options, (world: World, root: string) => unknown, string]>([
    ["an edit since the last run", {}, edit, 'may have made: "top"'],
    ["the same outside of a repository", { repository: false }, edit, 'may have made: "top"'],
    ["an edit outside its subfolder", { subfolder: "app" }, edit, '"top"'],
    [
      "an edit in a subfolder that git ignores",
      { subfolder: "in.log" },
      (_, root) => write(root, { "in.log/a": "person" }),
      'may have made: "in.log/a"',
    ],
    ["a commit on no branch", {}, commitDetached, "no branch"],
    ["a file too large for a snapshot", {}, (_, root) => fs.truncateSync(join(root, "top"), 2 ** 27), '"top"'],
    ["a repository inside", { repository: false }, (world, root) => world.git("init", root), '".git"'],
    ["a repository that has gone", {}, (world) => write(world.folder, { ".git": null }), "not a git repository"],
  ])("with %s", async (_, options, change, reason) => {
    const { world, root } = await deletedFork(options)
    change(world, root)
    const before = read(root)

    const { folders } = await world.gc()

    expect(folders).toEqual({ removed: [], kept: [{ path: root, reason: expect.stringContaining(reason) }] })
    expect(read(root)).toEqual(before)
  })

  it("with a person's edit that a rollback passed by", async () => {
    const world = makeGcWorld()
    await world.live(({ create, edit, isolate, erase, folderOf }) =>
      Effect.gen(function* () {
        const fork = yield* isolate(yield* create("source"), "fork")
        yield* edit(fork, { a: "agent" })
        write(yield* folderOf(fork), { b: "person" })
        yield* Effect.zipRight(fork.rollback({ toRun: 0 }), erase(fork))
      }),
    )

    expect((await world.gc()).folders.kept).toHaveLength(1)
  })

  it("while a shared fork, even archived, or a thread that came through a link works there", async () => {
    const world = makeGcWorld({ a: "1" })
    await world.live(({ heddle, create, isolate, erase, folderOf }) =>
      Effect.gen(function* () {
        const source = yield* create("source")
        const [first, second] = [yield* isolate(source, "first"), yield* isolate(source, "second")]
        yield* heddle.dispatch({ type: "thread.archive", threadId: (yield* first.fork()).id })
        write(world.home, { link: { link: yield* folderOf(second) } })
        yield* create("guest", join(world.home, "link"))
        yield* Effect.forEach([first, second], erase)
      }),
    )

    expect((await world.gc()).folders).toEqual({ removed: [], kept: [] })
    expect(fs.readdirSync(join(world.data, "folders"))).toHaveLength(2)
  })
})
