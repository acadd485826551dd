import { describe, expect, it } from "vitest"
import { presentConflicts, reasonsOf } from "../../src/workspace/conflicts.ts"
import { type Files, makeWorld, read, reverse, write } from "./world.ts"

describe("an ignored file that a run moved", () => {
  const files = { ".gitignore": ".env\ndata\n*.log", ".env": "secret", "data/a": "rows", "src/a.log": "", code: "1" }

  it.each<[string, Files]>([
    ["env.bak", { ".env": null, "env.bak": "secret", code: "2" }],
    ["data2/a", { data: null, "data2/a": "rows" }],
    ["kept/a", { data: null, "kept/a": "rows", "./data": { link: "kept" } }],
  ])("is a conflict to delete, and can be brought back (%s)", async (path, run) => {
    const world = makeWorld(files)
    const undo = await world.run(run)
    const after = read(world.folder)

    const { conflicts, saved, target } = await world.restore(undo)

    expect(conflicts).toEqual([path])
    expect((await world.restore({ from: target, to: saved })).conflicts).toEqual([])
    expect(read(world.folder)).toEqual(after)
  })

  it("is followed through a later move, and named in the reason", async () => {
    const world = makeWorld(files)
    const first = await world.run({ ".env": null, "env.bak": "secret" })
    const second = await world.run({ "env.bak": null, "env.old": "secret", ".env": "new", other: "1" })

    expect(reasonsOf(presentConflicts(await world.plan(second, first), []))).toBe(
      '"env.old" may hold the only copy of ".env", which a run moved or removed and no snapshot holds.',
    )
  })

  it.each<[string, Files]>([
    ["removes ignored files and adds nothing", { data: null, code: "2" }],
    ["stops ignoring files", { ".gitignore": "", added: "1" }],
    ["ignores the folder around them", { ".gitignore": ".env\ndata\nsrc", added: "1" }],
  ])("is not suspected of a run that %s", async (_, run) => {
    const world = makeWorld(files)
    expect((await world.plan(await world.run(run))).conflicts).toEqual([])
  })

  it("is not suspected when redoing a run that made one and deleted a file", async () => {
    const world = makeWorld(files)
    const undo = await world.run({ "b.log": "", code: null })
    await world.restore(undo)

    expect((await world.plan({ ...reverse(undo), redo: true })).conflicts).toEqual([])
  })
})

describe.each([
  ["notes", "notes"],
  ["lib/", "lib/notes"],
])("a captured file that a run ignored (%s)", (rule, path) => {
  const files = { ".gitignore": ".env", [path]: "mine" }

  it("comes back as a conflict if something else stands there", async () => {
    const world = makeWorld(files)
    const undo = await world.run({ ".gitignore": rule, [path]: "agent" })

    const { conflicts, saved, target } = await world.restore(undo)

    expect([conflicts, read(world.folder)]).toEqual([[path], files])
    await world.restore({ from: target, to: saved })
    expect(read(world.folder)[path]).toBe("agent")
  })

  it("comes back if a later run removed it", async () => {
    const world = makeWorld(files)
    const first = await world.run({ ".gitignore": rule })
    const second = await world.run({ [path]: null })

    expect((await world.restore(second, first)).conflicts).toEqual([])
    expect(read(world.folder)).toEqual(files)
  })

  it("is no conflict if it is unchanged, also where an earlier run edited it", async () => {
    const world = makeWorld(files)
    const first = await world.run({ [path]: "edited" })
    const second = await world.run({ ".gitignore": rule })

    expect(await world.plan(second)).toMatchObject({ conflicts: [], files: [{ path: ".gitignore" }] })
    expect((await world.restore(second, first)).conflicts).toEqual([])
    expect(read(world.folder)).toEqual(files)
  })

  it("is a conflict if it changed while ignored, though later runs captured it again", async () => {
    const world = makeWorld(files)
    const first = await world.run({ ".gitignore": rule })
    write(world.folder, { [path]: "by hand" })
    const second = await world.run({ ".gitignore": "" })
    const third = await world.run({ [path]: "agent" })

    expect((await world.plan(third, second, first)).conflicts).toEqual([path])
  })
})

it("an ignored file is no conflict while it has the bytes that the step expects", async () => {
  const world = makeWorld({ a: "1" })
  const undo = await world.run({ a: "2" })
  write(world.folder, { ".gitignore": "a", a: "by hand" })
  const { saved, target } = await world.restore(undo)

  expect((await world.restore({ from: target, to: saved })).conflicts).toEqual([])
  expect(read(world.folder).a).toBe("by hand")
})

it("redoing a run that stopped ignoring a file leaves the file alone", async () => {
  const world = makeWorld({ ".gitignore": ".env", ".env": "1" })
  const undo = await world.run({ ".gitignore": "" })
  await world.restore(undo)
  write(world.folder, { ".env": "by hand" })

  expect((await world.restore({ ...reverse(undo), redo: true })).conflicts).toEqual([])
  expect(read(world.folder)).toEqual({ ".gitignore": "", ".env": "by hand" })
})
