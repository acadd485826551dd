import { chmodSync, mkdirSync, statSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { editTree } from "../../src/workspace/git/editTree.ts"
import { LooseObjects } from "../../src/workspace/git/objects.ts"
import { makeWorld, read, write } from "./world.ts"

it("a run that began under format 1 and ended under a later one changes no mode and no empty folder when undone", async () => {
  const world = makeWorld({ ".gitignore": "*.log", secret: "1", code: "1" })
  chmodSync(join(world.folder, "secret"), 0o600)
  mkdirSync(join(world.folder, "empty"))
  const objects = new LooseObjects(world.store)
  const first = { snapshot: await editTree(objects, await world.capture(), new Map([[".git/layout", undefined]])) }
  await objects.flush()
  const startedAt = Date.now()
  write(world.folder, { code: "2", "a.log": "for a note", "new/file": "1" })

  const last = await Effect.runPromise(world.snapshots.capture(world.folder))
  const evidence = { startedAt, first, between: [], last, periods: null, moves: [] }
  const { before, files } = await Effect.runPromise(world.snapshots.attribute(world.folder, evidence))
  await world.restore({ from: last.snapshot, to: before })

  expect(files.map(({ path }) => path)).toEqual(["code", "new/file"])
  expect(read(world.folder)).toEqual({
    ".gitignore": "*.log",
    secret: "1",
    code: "1",
    "empty/": "",
    "a.log": "for a note",
  })
  expect(statSync(join(world.folder, "secret")).mode & 0o777).toBe(0o600)
})
