import * as fs from "node:fs"
import { join } from "node:path"
import { describe, expect, it, vi } from "vitest"
import { read, write } from "../snapshots/world.ts"
import { makeForkWorld } from "./world.ts"

const committed = (files: Parameters<typeof makeForkWorld>[0] = { a: "1" }) => {
  const world = makeForkWorld(files)
  world.commitAll()
  return world
}

describe("an isolated folder", () => {
  it("is a worktree on a new branch, whose status shows only the real differences", async () => {
    const world = committed({ same: "1", edited: "1", gone: "1", ".gitignore": "*.log" })
    write(world.folder, { edited: "2", gone: null, added: "1", "a.log": "1" })

    const { root, folder, branch } = await world.fork("Fork 1")

    expect([folder, branch]).toEqual([root, "heddle/fork-1"])
    expect(world.git("status -sb", root)).toBe("## heddle/fork-1\n M edited\n D gone\n?? added\n")
  })

  it("shows no difference where the source's files differ from a checkout only by line endings", async () => {
    const world = committed({ ".gitattributes": "* text=auto\n", a: "1\r\n2\r\n" })
    const { root } = await world.fork("fork")

    expect([read(root).a, world.git("status -s", root)]).toEqual(["1\r\n2\r\n", ""])
  })

  it("has the rest of the repository around a subfolder", async () => {
    const world = committed({ top: "1", "apps/web/a": "1" })
    write(world.folder, { top: "2", "apps/web/a": "2" })

    const { root, folder } = await world.fork("fork", join(world.folder, "apps/web"))

    expect(folder).toBe(join(root, "apps/web"))
    expect([read(root).top, world.git("status -s", root)]).toEqual(["1", " M apps/web/a\n"])
  })

  it("makes a real subfolder where the commit has a link", async () => {
    const world = committed({ apps: { link: "../../.." } })
    write(world.folder, { apps: null, "apps/web/a": "1" })

    const { folder } = await world.fork("fork", join(world.folder, "apps/web"))

    expect([fs.realpathSync(folder), read(folder)]).toEqual([folder, { a: "1" }])
  })

  it("follows a sparse checkout", async () => {
    const world = committed({ "in/a": "1", "out/a": "1" })
    world.git("sparse-checkout set --sparse-index in")
    const { root } = await world.fork("fork")

    expect([fs.existsSync(join(root, "out")), world.git("status -s", root)]).toEqual([false, ""])
  })

  it("starts at the HEAD of a source that is itself a worktree", async () => {
    const world = committed()
    const first = await world.fork("first")
    world.git("commit --allow-empty -m own", first.root)

    expect(world.git("log -1 --format=%s", (await world.fork("second", first.root)).root)).toBe("own\n")
  })

  it.each<[string, (world: ReturnType<typeof makeForkWorld>) => unknown]>([
    ["no repository", () => {}],
    ["no commit", (world) => world.git("init")],
    ["no git", (world) => [world.commitAll(), vi.stubEnv("PATH", world.home)]],
  ])("is a plain folder with %s", async (_, prepare) => {
    const world = makeForkWorld({ a: "1" })
    prepare(world)
    const { root, folder, branch } = await world.create("fork")

    expect([folder, branch, read(root)]).toEqual([root, null, {}])
  })

  it("is no worktree of a repository around the data folder", async () => {
    const world = makeForkWorld({ a: "1" })
    const { root } = await world.fork("first")
    world.commitAll(world.home)

    expect((await world.create("second", root)).branch).toBe(null)
  })

  it("runs nothing of the user's, and leaves their index, stash and refs", async () => {
    const world = committed({ a: "1", ".gitattributes": "a filter=x" })
    write(world.folder, { a: "stashed" })
    world.git("stash")
    write(world.folder, { staged: "1" })
    world.git("add staged")
    const ran = join(world.home, "ran")
    const hooks = ["post-checkout", "reference-transaction", "post-index-change"].map((name) => `.git/hooks/${name}`)
    const hook = join(world.folder, ".git/hooks/post-checkout")
    for (const path of hooks) fs.writeFileSync(join(world.folder, path), `#!/bin/sh\ntouch ${ran}\n`, { mode: 0o755 })
    for (const key of ["filter.x.smudge", "filter.x.clean", "core.fsmonitor"]) world.git(`config ${key} ${hook}`)
    world.git("config filter.x.required true")
    const files = () => Object.entries(read(world.folder)).filter(([path]) => !/\/$|packed-refs$/.test(path))
    const before = files()

    await world.fork("fork")
    await world.remove("fork")

    expect([fs.existsSync(ran), files()]).toEqual([false, before])
  })

  it("gets a safe and unused branch for any id, also at the same time", async () => {
    const world = committed()
    world.git("branch heddle/x/mine")
    const ids = ["--force", "../../x", "X", "x.lock", "@{é}", "y".repeat(300)]

    const made = await Promise.all(ids.map((id) => world.create(id)))

    const names = ["force", "fork", "x-2", "x-3", "x-lock", "y".repeat(48)]
    expect(made.map(({ branch }) => branch).sort()).toEqual(names.map((name) => `heddle/${name}`))
    expect(made.map(({ root }) => world.git("status -s", root)).join("")).toBe("")
  })

  it("makes way for a branch called heddle", async () => {
    const world = committed()
    world.git("branch heddle")

    expect((await world.create("fork")).branch).toBe("heddle-fork")
  })

  it("replaces what an earlier attempt left", async () => {
    const world = committed()
    write((await world.create("fork")).root, { ".git": null, left: "over" })

    const { root } = await world.create("fork")

    expect([world.git("status -s", root), world.branches(), world.worktrees()]).toEqual(["", ["heddle/fork"], [root]])
  })

  it("leaves nothing behind when its checkout fails", async () => {
    const world = committed()
    world.interceptGit('case "$*" in *read-tree*) echo "disk full" >&2; exit 1;; esac')

    await expect(world.create("fork")).rejects.toThrow("disk full")

    expect([world.branches(), world.worktrees(), fs.readdirSync(join(world.data, "folders"))]).toEqual([[], [], []])
  })
})

describe("removing an isolated folder", () => {
  it("keeps a branch with commits of its own, and the user's stale worktrees", async () => {
    const world = committed()
    world.git("worktree add ../unplugged")
    write(world.home, { unplugged: null })
    await world.fork("idle")
    world.git("commit --allow-empty -m own", (await world.fork("busy")).root)

    for (const id of ["idle", "busy", "unknown"]) await world.remove(id)

    expect([world.branches(), world.worktrees()]).toEqual([["heddle/busy"], [join(world.home, "unplugged")]])
    expect(fs.readdirSync(join(world.data, "folders"))).toEqual([])
  })

  it("works after its repository has gone", async () => {
    const world = committed()
    const { root } = await world.fork("fork")
    write(world.home, { project: null })

    await world.remove("fork")

    expect(fs.existsSync(root)).toBe(false)
  })
})
