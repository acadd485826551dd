import * as fs from "node:fs"
import { join } from "node:path"
import { describe, expect, it, vi } from "vitest"
import { LooseObjects } from "../../src/workspace/git/objects.ts"
import { type Files, makeWorld, read, reverse, write } from "./world.ts"

const cases: Record<string, [before: Files, run: Files]> = {
  "edits, additions and deletions": [
    { a: "1", "x/y/b": "1" },
    { a: "2", x: null, "new/deep/c": "1" },
  ],
  "the first files of an empty folder": [{}, { "x/a": "1" }],
  "a file that became a folder": [{ a: "1" }, { a: null, "a/b/c": "2" }],
  "a folder that became a link": [
    { "a/b": "1", "c/b": "2" },
    { a: null, "./a": { link: "c" } },
  ],
  "a link that became a file": [{ a: { link: "nowhere" } }, { a: null, "./a": "nowhere" }],
  "empty and large files": [
    { a: "", b: Buffer.alloc(3_000_000, "\0\n\xff"), c: "1" },
    { a: "1", b: "", c: "" },
  ],
  "bytes that attributes would convert": [
    { ".gitattributes": "* text eol=crlf ident\nb working-tree-encoding=UTF-16", a: "$Id: x $\r\n\n", b: "odd" },
    { a: "\n", b: "\r\n" },
  ],
  "awkward names": [
    { "new\nline": "1", "--force": "1", "*": "1", ":(top)a": "1", 'q"\t\\': "1", "git~1/é": "1", HEAD: "1" },
    { "new\nline": null, "--force": "2", "*": null, ":(top)a": "2", 'q"\t\\': "2", ["n".repeat(255)]: "2" },
  ],
}

describe("undo and redo", () => {
  it.each(Object.entries(cases))("are exact for %s", async (_, [files, run]) => {
    const world = makeWorld(files)
    const before = read(world.folder)
    const undo = await world.run(run)
    const after = read(world.folder)

    expect(await world.restore(undo)).toMatchObject({ conflicts: [], saved: undo.from, target: undo.to })
    expect(read(world.folder)).toEqual(before)
    await world.restore(reverse(undo))
    expect(read(world.folder)).toEqual(after)
  })

  it.runIf(process.platform === "linux")("tell apart names that are not UTF-8", async () => {
    const world = makeWorld()
    const path = (name: string) => Buffer.from(`${world.folder}/${name}`, "latin1")
    fs.writeFileSync(path("\xfe"), "1")
    const undo = await world.run(() => fs.renameSync(path("\xfe"), path("\xff")))

    await world.restore(undo)

    expect(read(world.folder)).toEqual({ "\xfe": "1" })
  })

  it("restore the executable bit and keep the other permissions", async () => {
    const world = makeWorld({ secret: "1", script: "1", shared: "1", gone: "1" })
    const modes = { secret: 0o600, script: 0o750, shared: 0o666, gone: 0o755 }
    for (const [name, mode] of Object.entries(modes)) fs.chmodSync(join(world.folder, name), mode)
    const undo = await world.run(() => {
      write(world.folder, { secret: "2", shared: "2", gone: null })
      fs.chmodSync(join(world.folder, "script"), 0o640)
    })

    await world.restore(undo)

    const modeOf = (name: string) => fs.statSync(join(world.folder, name)).mode & 0o777
    expect(["secret", "script", "shared"].map(modeOf)).toEqual([0o600, 0o750, 0o666])
    expect(read(world.folder).gone).toBe("(x) 1")
  })

  it("replace a file whole, so that a reader never sees half of it", async () => {
    const world = makeWorld({ a: "old" })
    const undo = await world.run({ a: "new" })
    const reader = fs.openSync(join(world.folder, "a"), "r")

    await world.restore(undo)

    expect(fs.readFileSync(reader, "utf8")).toBe("new")
    fs.closeSync(reader)
  })
})

describe("other people's work", () => {
  it("stays, whether a person's untracked file or another thread's edit", async () => {
    const world = makeWorld({ mine: "1", theirs: "1" })
    world.commitAll()
    const undo = await world.run({ mine: "2", "new/mine": "2" })
    await world.run({ theirs: "2" })
    write(world.folder, { "new/notes": "2" })

    const plan = await world.restore(undo)

    expect(plan.conflicts).toEqual([])
    expect(plan.files).toEqual([
      { path: "mine", kind: "modified" },
      { path: "new/mine", kind: "deleted" },
    ])
    expect(read(world.folder)).toMatchObject({ mine: "1", theirs: "2", "new/notes": "2" })
  })

  it("is not counted as a run's when it came between two runs", async () => {
    const world = makeWorld({ a: "1", pulled: "1" })
    const first = await world.run({ a: "2" })
    write(world.folder, { pulled: "2" })
    const second = await world.run({ a: "3" })

    expect(await world.changes(second)).toEqual(["modified a"])
    expect((await world.restore(second, first)).conflicts).toEqual([])
    expect(read(world.folder)).toEqual({ a: "1", pulled: "2" })
  })

  it("conflicts when it changed a path since, unless to what the restore wants", async () => {
    const world = makeWorld({ edited: "1", removed: "1", reverted: "1" })
    const undo = await world.run({ edited: "2", removed: "2", reverted: "2" })
    write(world.folder, { edited: "3", removed: null, reverted: "1" })

    expect((await world.plan(undo)).conflicts).toEqual(["edited", "removed"])
    expect(read(world.folder)).toEqual({ edited: "3", reverted: "1" })
  })

  it("conflicts when it changed a path between two steps", async () => {
    const world = makeWorld({ a: "1" })
    const first = await world.run({ a: "2" })
    write(world.folder, { a: "by hand" })
    const second = await world.run({ a: "3" })

    expect((await world.plan(second)).conflicts).toEqual([])
    expect((await world.plan(second, first)).conflicts).toEqual(["a"])
  })

  it("conflicts when it made a folder between two steps where the second needs a file", async () => {
    const world = makeWorld({ a: "1" })
    const first = await world.run({ a: null })
    write(world.folder, { "a/b": "by hand" })
    const second = await world.run({ a: null })

    expect((await world.restore(second, first)).conflicts).toEqual(["a/b"])
    expect(read(world.folder)).toEqual({ a: "1" })
  })

  it("conflicts when it is in the way, and can be brought back", async () => {
    const world = makeWorld({ file: "1", "folder/a": "1" })
    write(world.home, { "outside/a": "precious" })
    const undo = await world.run({ file: null, folder: null })
    write(world.folder, { "file/notes": "2", folder: { link: "../outside" } })
    const before = read(world.folder)

    const { conflicts, saved, target } = await world.restore(undo)

    expect(conflicts).toEqual(["file/notes", "folder"])
    expect(read(world.folder)).toEqual({ file: "1", "folder/a": "1" })
    expect(read(join(world.home, "outside"))).toEqual({ a: "precious" })
    await world.apply({ from: target, to: saved })
    expect(read(world.folder)).toEqual(before)
  })
})

describe("files that no snapshot holds", () => {
  it("stay when a run only changed whether they are ignored", async () => {
    const world = makeWorld({ ".gitignore": ".env\ndist/", ".env": "1", "dist/a": "1", notes: "1", "lib/b": "1" })
    const before = read(world.folder)
    const undo = await world.run({ ".gitignore": "notes\nlib/" })

    expect(await world.changes(undo)).toEqual(["modified .gitignore"])
    await world.restore(undo)
    expect(read(world.folder)).toEqual(before)
    await world.restore(reverse(undo))
    expect(read(world.folder)).toEqual({ ...before, ".gitignore": "notes\nlib/" })
  })

  it("stay when a run took them across the size limit", async () => {
    const world = makeWorld({ grows: "1", shrinks: "12345" }, { maxFileBytes: 4 })
    const undo = await world.run({ grows: "12345", shrinks: "1" })

    for (const step of [undo, reverse(undo)]) {
      await world.restore(step)
      expect(read(world.folder)).toEqual({ grows: "12345", shrinks: "1" })
    }
  })

  it("do not hide a file that a run really created or deleted along with a rule", async () => {
    const world = makeWorld({ ".gitignore": "created", deleted: "1" })
    const before = read(world.folder)
    await world.restore(await world.run({ ".gitignore": "deleted", created: "2", deleted: null }))
    expect(read(world.folder)).toEqual(before)
  })

  it("keep their folder when the run's files leave it", async () => {
    const world = makeWorld({ ".gitignore": "*.log" })
    const plan = await world.restore(await world.run({ "out/a": "1", "out/a.log": "1" }))

    expect(plan.conflicts).toEqual([])
    expect(read(world.folder)).toEqual({ ".gitignore": "*.log", "out/a.log": "1" })
  })

  it("conflict, and are saved, when a restore would overwrite or remove them", async () => {
    const world = makeWorld({ "dist/a": "1", "dist/b": "1", out: "1" })
    const undo = await world.run({ "dist/a": "2", "dist/b": null, out: null })
    write(world.folder, { ".gitignore": "dist\n*.log", "dist/a": "3", "dist/other": "3", "out/deep/a.log": "3" })
    const before = read(world.folder)

    const { conflicts, saved, target } = await world.restore(undo)

    expect(conflicts).toEqual(["dist/a", "out/deep/a.log"])
    expect(read(world.folder)).toMatchObject({ "dist/a": "1", "dist/b": "1", "dist/other": "3", out: "1" })
    expect(await world.captured()).toEqual([".gitignore", "out"])
    await world.restore({ from: target, to: saved })
    expect(read(world.folder)).toEqual(before)
  })

  it.each([
    ["a", { a: "12345" }],
    ["a/big", { "a/big": "12345" }],
    ["a/.git", { "a/.git/HEAD": "1" }],
  ])("fail the plan when they cannot be saved (%s)", async (path, files) => {
    const world = makeWorld({ a: "1" }, { maxFileBytes: 4 })
    const undo = await world.run({ a: null })
    write(world.folder, files)

    await expect(world.plan(undo)).rejects.toThrow(new RegExp(`Move it away and try again: ${path}$`))
  })
})

describe("applying a step", () => {
  it("never goes through a link that appeared after the plan", async () => {
    const world = makeWorld({ "z/a": "1" })
    const undo = await world.run({ "z/a": "2", "z/b": "2" })
    write(world.home, { "outside/a": "precious", "outside/b": "precious" })
    write(world.folder, { z: null, "./z": { link: "../outside" } })

    await expect(world.apply(undo)).rejects.toThrow("z is no longer a folder")
    expect(read(join(world.home, "outside"))).toEqual({ a: "precious", b: "precious" })
  })

  it("never empties a folder of files that are not the step's", async () => {
    const world = makeWorld({ a: "1" })
    const undo = await world.run({ a: null })
    write(world.folder, { "a/notes": "precious" })

    await expect(world.apply(undo)).rejects.toThrow("not empty")
    expect(read(world.folder)).toEqual({ "a/notes": "precious" })
  })

  it.each([0, 1, 2, 3])("can be reversed or repeated after stopping at file %i", async (written) => {
    const world = makeWorld({ a: "1", "b/c": "1", d: "1", "e/f": "1" })
    const before = read(world.folder)
    const undo = await world.run({ a: null, "a/x": "2", b: null, "./b": "2", d: "2", e: null, "g/h": "2" })
    const after = read(world.folder)

    for (const [step, expected] of [
      [reverse(undo), after],
      [undo, before],
      [undo, before],
    ] as const) {
      const readObject = LooseObjects.prototype.read
      let left = written
      const failing = vi.spyOn(LooseObjects.prototype, "read").mockImplementation(async function (id) {
        const content = await readObject.call(this, id)
        if (`${content}` === "1" && left-- === 0) throw new Error("The store has gone")
        return content
      })
      await expect(world.apply(undo)).rejects.toThrow("has gone")
      failing.mockRestore()
      await world.apply(step)
      expect(read(world.folder)).toEqual(expected)
    }
  })

  it("says so when a snapshot is unknown", async () => {
    const world = makeWorld({ a: "1" })
    const from = await world.capture()

    await expect(world.apply({ from, to: "f".repeat(40) })).rejects.toThrow("is missing or damaged")
    await expect(world.apply({ from, to: "--help" })).rejects.toThrow("is not a snapshot id")
  })
})
