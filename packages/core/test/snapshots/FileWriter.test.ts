import * as fs from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { besideOf } from "../../src/files/disk.ts"
import { type Disk, pooledDisk } from "../../src/workspace/git/direct.ts"
import { objectId } from "../../src/workspace/git/objects.ts"
import { FileWriter } from "../../src/workspace/git/restore/FileWriter.ts"
import { REGULAR } from "../../src/workspace/git/tree.ts"
import { makeWorld, read } from "./world.ts"

const entryOf = (text: string | null) =>
  text === null ? undefined : { mode: REGULAR, id: objectId("blob", Buffer.from(text)) }

const SAVES = {
  "in place": (path: string) => fs.writeFileSync(path, "person"),
  "by appending": (path: string) => fs.appendFileSync(path, "person"),
  "by a rename": (path: string) => {
    fs.writeFileSync(`${path}~`, "person")
    fs.renameSync(`${path}~`, path)
  },
}

const CHANGES = {
  replaced: ["run", "old"],
  removed: ["run", null],
  added: [null, "old"],
  large: ["run", "x".repeat(100_000)],
}

const cases = Object.keys(CHANGES).flatMap((change) => Object.keys(SAVES).map((save) => [change, save]))

it.each(cases)(
  "a file that is %s keeps what is saved %s, between any two of the writer's calls",
  async (name, save) => {
    const [from, to] = CHANGES[name]
    const { home } = makeWorld()
    for (let moment = 0, calls = 1; moment < calls; moment++) {
      const folder = fs.mkdtempSync(join(home, "folder-"))
      if (from !== null) fs.writeFileSync(join(folder, "a"), from)
      calls = 0
      const step = () => calls++ === moment && SAVES[save](join(folder, "a"))
      const disk: Disk = Object.fromEntries(
        Object.entries(pooledDisk).map(([call, real]) => [
          call,
          async (...args) => {
            step()
            const result = await real(...args)
            step()
            return result
          },
        ]),
      )
      const writer = new FileWriter(folder, disk, () => false)
      await writer.write({ path: "a", from: entryOf(from), to: entryOf(to) }, to === null ? undefined : Buffer.from(to))
      await writer.settle()
      // On a slow machine the file's times have settled, which spares the last read. The save then comes after it all.
      if (calls <= moment) SAVES[save](join(folder, "a"))

      expect(read(folder), `at moment ${moment}`).toEqual({ a: expect.stringMatching(/person$/) })
    }
  },
)

it("keeps what is written through a descriptor that was open before the file gave way", async () => {
  const { folder } = makeWorld({ a: "run" })
  const descriptor = fs.openSync(join(folder, "a"), "a")
  const writer = new FileWriter(folder, pooledDisk, () => false)
  await writer.write({ path: "a", from: entryOf("run"), to: entryOf("old") }, Buffer.from("old"))
  fs.writeSync(descriptor, " and person")
  fs.closeSync(descriptor)
  await writer.settle()

  expect([read(folder), writer.kept]).toEqual([{ a: "run and person" }, ["a"]])
})

it.each([
  ["run", { a: "old" }],
  ["person", { a: "old", "a.kept-1": "person" }],
])("clears away a file that a crash left aside, unless only it holds its bytes: %s", async (content, expected) => {
  const { folder } = makeWorld({ a: "old" })
  fs.writeFileSync(besideOf(join(folder, "a"), "old"), content)
  fs.writeFileSync(besideOf(join(folder, "a"), "tmp"), "half")

  await new FileWriter(folder, pooledDisk, () => false).tidy(folder, [
    { path: "a", from: entryOf("old"), to: entryOf("run") },
  ])

  expect(read(folder)).toEqual(expected)
})
