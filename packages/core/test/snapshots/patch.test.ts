import * as fs from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { type Files, makeWorld, read, reverse, write } from "./world.ts"

/** The diff of a change, and what `git apply` makes of the earlier files with it. */
const diffOf = async (start: Files, change: Files, limits = {}) => {
  const world = makeWorld(start, limits)
  const step = reverse(await world.run(change))
  const diff = await world.diff(step)
  const copy = join(world.home, "copy")
  write(copy, start)
  fs.writeFileSync(join(world.home, "patch"), diff.patch)
  world.git("apply ../patch", copy)
  return { ...diff, changes: await world.changes(step), applied: read(copy), actual: read(world.folder) }
}

describe("a patch", () => {
  it("counts lines, and none in a binary file", async () => {
    const { files, patch } = await diffOf(
      { gone: "1\n2\n", "tab\tbed": "1\n2\n" },
      { gone: null, "tab\tbed": "1\n3\n4\n", image: Buffer.from([0, 10, 255]) },
    )

    expect(files).toEqual([
      { path: "gone", kind: "deleted", additions: 0, deletions: 2 },
      { path: "image", kind: "added", additions: 0, deletions: 0 },
      { path: "tab\tbed", kind: "modified", additions: 2, deletions: 1 },
    ])
    expect(patch).toContain("-2\n+3\n+4\n")
  })

  it("applies byte for byte, whatever the names, kinds and encodings", async () => {
    const { applied, actual, patch } = await diffOf(
      { file: "1", link: "1\n", "é \n": "a\r\n", latin: Buffer.from("é\n", "latin1"), nested: "x\n" },
      {
        file: null,
        "file/inner": "",
        link: null,
        "./link": { link: "nested" },
        "é \n": "b\r\n",
        latin: Buffer.from("è\n", "latin1"),
        nested: "x\rdiff --git a/x b/x\ndiff --git a/x b/x\n",
        zero: Buffer.from([0, 200]),
      },
    )

    expect(applied).toEqual(actual)
    expect(patch).toMatch(/^diff --git /)
  })

  it("leaves out what either snapshot left out, as the list of changes does", async () => {
    const { files, changes, patch } = await diffOf(
      { ".gitignore": "old\n", old: "1", hidden: "1" },
      { ".gitignore": "hidden\nbuild\n", "build/out": "1" },
    )

    expect([files.map(({ kind, path }) => `${kind} ${path}`), changes]).toEqual([changes, ["modified .gitignore"]])
    expect(patch.match(/^diff .*/gm)).toEqual(["diff --git a/.gitignore b/.gitignore"])
  })

  it.each([
    [1_000, "1 of 3", { a: "1\n", z: "2\n" }],
    [10_000, "2 of 3", { a: "1\n" }],
  ])("past its limit drops whole files and says so, with one of %i lines", async (lines, count, rest) => {
    const change = { a: "1\n", large: "x\n".repeat(lines), z: "2\n" }
    const { files, patch, applied } = await diffOf({ a: "0\n" }, change, { maxPatchBytes: 1_000 })

    expect(files[1]).toMatchObject({ path: "large", additions: lines })
    expect(patch.split("\n")[0]).toBe(`# This patch was cut to 1000 bytes, and leaves out ${count} files.`)
    expect(applied).toEqual(rest)
  })
})

describe("a patch of several steps", () => {
  it("holds only the paths that a step is narrowed to, and counts only those against its limit", async () => {
    const world = makeWorld({}, { maxPatchBytes: 1_000 })
    const step = reverse(await world.run({ large: "x\n".repeat(10_000), own: "1\n" }))
    const { files, patch } = await world.diff({ ...step, paths: ["own"] })

    expect(files).toEqual([{ path: "own", kind: "added", additions: 1, deletions: 0 }])
    expect(patch).toMatch(/^diff --git a\/own b\/own\n.*\+1\n$/s)
  })

  it("has one limit for all its parts, and leaves a file out with all of its own", async () => {
    const world = makeWorld({}, { maxPatchBytes: 1_000 })
    const lines = "x\n".repeat(200)
    const first = reverse(await world.run({ a: lines, z: "1\n" }))
    write(world.folder, { a: "person\n" })
    const { patch } = await world.diff(first, reverse(await world.run({ a: lines })))

    expect(patch.match(/^(#|diff) .*/gm)).toEqual([
      "# This patch was cut to 1000 bytes, and leaves out 1 of 2 files.",
      "diff --git a/z b/z",
    ])
  })

  it("applies in order around hand edits, and takes three git processes however many there are", async () => {
    const start = { both: "1\n2\n3\n4\n5\n6\n7\n8\n" }
    const world = makeWorld(start)
    const steps = []
    let [top, bottom] = ["", ""]
    for (let run = 0; run < 5; run++) {
      top += `person ${run}\n`
      write(world.folder, { both: top + start.both + bottom, notes: top })
      bottom += `agent ${run}\n`
      steps.push(reverse(await world.run({ both: top + start.both + bottom, [`new/${run}`]: "" })))
    }
    const commands = world.interceptGit()
    const { files, patch } = await world.diff(...steps)
    const copy = join(world.home, "copy")
    write(copy, start)
    fs.writeFileSync(join(world.home, "patch"), patch)
    world.git("apply ../patch", copy)

    expect(commands()).toHaveLength(3)
    expect(files[0]).toEqual({ path: "both", kind: "modified", additions: 5, deletions: 0 })
    expect(read(copy)).toEqual({ ...read(world.folder), both: start.both + bottom, notes: undefined })
    expect(fs.readdirSync(join(world.store, "objects")).filter((name) => name.startsWith("tmp_"))).toEqual([])
  })
})
