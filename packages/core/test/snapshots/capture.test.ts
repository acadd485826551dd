import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { join } from "node:path"
import { describe, expect, it, vi } from "vitest"
import { makeWorld, read, untilSettled, write } from "./world.ts"

describe("a capture", () => {
  it("gives the same files the same id, in any folder and at the same time", async () => {
    const files = { "a.txt": "a", "src/b.txt": "b" }
    const world = makeWorld(files)
    write(join(world.home, "twin"), files)
    write(join(world.home, "other"), { "a.txt": "A", "src-c.txt": "c" })

    const [from = "", twin, to = ""] = await Promise.all(
      ["project", "twin", "other"].map((name) => world.capture(join(world.home, name))),
    )

    expect(twin).toBe(from)
    expect(await world.changes({ from, to })).toEqual(["modified a.txt", "added src-c.txt", "deleted src/b.txt"])
  })

  it("sees an edit that keeps the size, however soon it follows", async () => {
    const world = makeWorld({ "a.txt": "0" })
    for (const content of "12345") {
      expect(await world.changes(await world.run({ "a.txt": content }))).toEqual(["modified a.txt"])
    }
  })

  it("sees new files and new rules in folders that it remembers", async () => {
    const world = makeWorld({ ".gitignore": "a.*", "src/a.txt": "", "src/b.txt": "", "lib/c.txt": "" })
    await untilSettled()
    await world.capture()

    write(world.folder, { ".gitignore": "b.*", "lib/d.txt": "" })
    await untilSettled()

    expect(await world.captured()).toEqual([".gitignore", "lib/c.txt", "lib/d.txt", "src/a.txt"])
  })

  it("passes over a named pipe, even one called .gitignore", async () => {
    const world = makeWorld({ "a.txt": "" })
    execFileSync("mkfifo", ["pipe", ".gitignore"], { cwd: world.folder })
    expect(await world.captured()).toEqual(["a.txt"])
  })

  it.skipIf(process.getuid?.() === 0)("leaves out what it may not read, without taking it for deleted", async () => {
    const world = makeWorld({ "a.txt": "", "locked/b.txt": "" })
    const chmod = (mode: number) => {
      for (const name of ["a.txt", "locked"]) fs.chmodSync(join(world.folder, name), mode)
    }
    const undo = await world
      .run(() => {
        write(world.folder, { "a.txt": "edited" })
        chmod(0)
      })
      .finally(() => chmod(0o700))

    expect(await world.changes(undo)).toEqual([])
  })

  it("leaves out the data folder, but takes a folder inside it", async () => {
    const world = makeWorld({ "a.txt": "" })
    write(world.home, { "data/log.db": "", "data/threads/1/b.txt": "", ".gitignore": "b.txt" })
    world.git("init", world.home)

    expect(await world.captured(world.home)).toEqual([".gitignore", "project/a.txt"])
    expect(await world.captured(join(world.data, "threads/1"))).toEqual(["b.txt"])
  })
})

describe("the user's repository", () => {
  it("may have no commit", async () => {
    const world = makeWorld({ "a.txt": "" })
    world.git("init")
    expect(await world.captured()).toEqual(["a.txt"])
  })

  it("may lie above the folder, and its rules count", async () => {
    const world = makeWorld({ ".gitignore": "/apps/web/dist", "apps/.gitignore": "*.log", "top.txt": "" })
    write(world.folder, { "apps/web/a.txt": "", "apps/web/a.log": "", "apps/web/b.log": "", "apps/web/dist/c": "" })
    world.git("init")
    world.git("add -f apps/web/b.log")
    expect(await world.captured(join(world.folder, "apps/web"))).toEqual(["a.txt", "b.log"])
  })

  it("may ignore the whole folder, which then has only its own rules", async () => {
    const world = makeWorld({ ".gitignore": "*.log", "a.txt": "", "a.log": "" })
    write(world.home, { ".gitignore": "*" })
    world.git("init", world.home)
    expect(await world.captured()).toEqual([".gitignore", "a.txt"])
  })

  it("may be a linked worktree", async () => {
    const world = makeWorld({ "a.txt": "", "kept.log": "" })
    world.commitAll()
    world.git("worktree add ../linked")
    write(world.home, { "project/.git/info/exclude": "*.log", "linked/other.log": "" })
    expect(await world.captured(join(world.home, "linked"))).toEqual(["a.txt", "kept.log"])
  })

  it("may be a sparse checkout", async () => {
    const world = makeWorld({ "in/a.txt": "", "in/kept.log": "", "out/b.txt": "" })
    world.commitAll()
    world.git("sparse-checkout set --sparse-index in")
    write(world.folder, { ".git/info/exclude": "*.log", "out/new.txt": "" })
    expect(await world.captured()).toEqual(["in/a.txt", "in/kept.log", "out/new.txt"])
  })

  it("may hold submodules and nested repositories, whose files are restored like any other", async () => {
    const world = makeWorld({ "a.txt": "" })
    write(world.home, { "library/lib.txt": "1", "library/kept.log": "" })
    world.commitAll(join(world.home, "library"))
    world.commitAll()
    world.git("submodule add ../library sub")
    world.git("init nested")
    write(world.folder, { "sub/.gitignore": "*.log", "sub/other.log": "", "nested/n.txt": "1", "nested/n.tmp": "" })
    write(world.folder, { "nested/.git/info/exclude": "*.tmp" })
    const before = read(world.folder)

    const inSubmodule = ["sub/.gitignore", "sub/kept.log", "sub/lib.txt"]
    expect(await world.captured()).toEqual([".gitmodules", "a.txt", "nested/n.txt", ...inSubmodule])
    await world.restore(await world.run({ "sub/lib.txt": "2", "nested/n.txt": null }))
    expect(read(world.folder)).toEqual(before)
  })

  it.each([
    ["version 2", "init", "update-index --index-version 2"],
    ["version 3", "init", "add -N .gitignore"],
    ["version 4", "init", "update-index --index-version 4"],
    ["split", "init", "update-index --split-index"],
    ["SHA-256", "init --object-format=sha256", "status"],
  ])("keeps what it tracks from being ignored (%s index)", async (_, init, convert) => {
    const long = `dist/${"a".repeat(200)}`
    const world = makeWorld({ ".gitignore": "dist\n*.log", [long]: "", "dist/b": "", "dist/c": "", "z.log": "" })
    for (const command of [init, `add -f ${long} dist/b z.log`, convert]) world.git(command)
    expect(await world.captured()).toEqual([".gitignore", long, "dist/b", "z.log"])
  })

  it("is not written to, and nothing that it configures is run", async () => {
    const world = makeWorld({ ".gitattributes": "* filter=spy", ".gitignore": "*.log\nvendor", "a.txt": "1" })
    write(world.folder, { "a.log": "", "vendor/v.txt": "" })
    const spy = `#!/bin/sh\ntouch ${world.home}/ran\n`
    for (const repository of [join(world.folder, "vendor"), world.folder]) {
      world.commitAll(repository)
      const hook = join(repository, ".git/hooks/post-index-change")
      write(repository, { ".git/hooks/post-index-change": spy })
      fs.chmodSync(hook, 0o755)
      for (const key of ["core.fsmonitor", "filter.spy.clean", "filter.spy.smudge"]) {
        world.git(`config ${key} ${hook}`, repository)
      }
    }
    const before = read(world.folder)

    await world.restore(await world.run({ "a.txt": "2" }))

    expect(read(world.folder)).toEqual(before)
    expect(fs.existsSync(join(world.home, "ran"))).toBe(false)
  })

  it("may have its history rewritten and pruned without harm to the snapshots", async () => {
    const world = makeWorld({ a: "committed" })
    world.commitAll()
    const blob = world.git("rev-parse HEAD:a").trim()
    const undo = await world.run({ a: "rewritten" })
    for (const command of ["commit -a --amend -m other", "reflog expire --expire=now --all", "gc --prune=now"]) {
      world.git(command)
    }
    expect(() => world.git(`cat-file -e ${blob}`)).toThrow()

    await world.restore(undo)

    expect(fs.readFileSync(join(world.folder, "a"), "utf8")).toBe("committed")
  })

  it("may be deleted without harm to the snapshots", async () => {
    const world = makeWorld({ "a.txt": "1" })
    world.commitAll()
    await world.restore(await world.run({ "a.txt": "2", ".git": null }))
    expect(read(world.folder)).toEqual({ "a.txt": "1" })
  })

  it("may ignore without regard to case", async () => {
    const world = makeWorld({ ".gitignore": "*.log", "a.LOG": "" })
    world.git("init")
    expect(await world.captured()).toEqual([".gitignore", "a.LOG"])
    world.git("config core.ignoreCase true")
    expect(await world.captured()).toEqual([".gitignore"])
  })
})

describe("the user's git set-up", () => {
  it("gives the global ignore file, by default or by config", async () => {
    const world = makeWorld({ "a.one": "", "a.two": "" })
    write(world.home, { ".config/git/ignore": "*.one", mine: "*.two" })
    expect(await world.captured()).toEqual(["a.two"])

    write(world.home, { ".gitconfig": "[include]\npath = more", more: "[core]\nexcludesFile = ~/mine" })
    expect(await world.captured()).toEqual(["a.one"])
  })

  it.each(["[core]\nautocrlf = input\nfileMode = false\nsymlinks = false", "[not a config"])(
    "cannot otherwise change a capture (%j)",
    async (config) => {
      const files = { "a.txt": "a\r\n", ".gitmodules": "[broken", link: { link: "a.txt" } }
      const world = makeWorld(files)
      const plain = await world.capture()
      write(join(world.home, "twin"), files)
      write(world.home, { ".gitconfig": config })
      for (const name of ["DIR", "INDEX_FILE", "OBJECT_DIRECTORY", "CONFIG_COUNT", "CONFIG_PARAMETERS"]) {
        vi.stubEnv(`GIT_${name}`, join(world.home, "nowhere"))
      }

      expect(await world.capture(join(world.home, "twin"))).toBe(plain)
    },
  )
})
