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
