import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { sweepObjects } from "../../src/maintenance/gc/index.ts"
import { engineSnapshots } from "../../src/workspace/git/layer.ts"
import { Store } from "../../src/workspace/git/Store.ts"
import { EMPTY_TREE } from "../../src/workspace/git/tree.ts"
import { Snapshots } from "../../src/workspace/Snapshots.ts"
import { makeWorld, read, untilSettled, write } from "./world.ts"

const open = (data: string, shared: string) => Effect.provide(Snapshots, engineSnapshots(data, shared))

const sharing = (files = {}) => {
  const world = makeWorld(files)
  const shared = join(world.home, "shared")
  fs.mkdirSync(shared)
  return { ...world, shared, runner: (name: string) => Effect.runPromise(open(join(world.home, name), shared)) }
}

const capture = async (snapshots: Snapshots["Type"], folder: string) =>
  (await Effect.runPromise(snapshots.capture(folder))).snapshot

it("lets several runners create the store and capture one folder at once", async () => {
  const { folder, shared, runner } = sharing({ a: "1", "b/c": "2" })
  const runners = await Promise.all(["a", "b", "c", "d", "e", "f"].map(runner))
  const snapshots = await Promise.all(runners.map((each) => capture(each, folder)))

  expect(new Set(snapshots).size).toBe(1)
  expect(fs.readdirSync(join(shared, "snapshots")).sort()).toEqual(["HEAD", "indexes", "info", "objects", "refs"])
})

it("gives no stale snapshot after another runner has worked in the folder", async () => {
  const world = sharing({ a: "1", b: "1" })
  const { folder } = world
  const [a, b] = [await world.runner("a"), await world.runner("b")]
  await untilSettled()
  const first = await capture(a, folder)
  write(folder, { a: "2", b: null, c: "2" })
  const second = await capture(b, folder)
  expect(second).toBe(await world.capture())
  await untilSettled()
  expect(await capture(a, folder)).toBe(second)

  await Effect.runPromise(b.apply(folder, { from: second, to: first }))
  expect(read(folder)).toEqual({ a: "1", b: "1" })
  expect(await capture(a, folder)).toBe(first)
})

it("keeps a runner's index over a restart, and not over a gc, even one that stopped half way", async () => {
  const world = sharing({ a: "unchanged" })
  const { folder, home } = world
  const store = join(world.shared, "snapshots")
  fs.utimesSync(join(folder, "a"), 1, 1)
  const snapshot = await capture(await world.runner("a"), folder)
  const commands = world.interceptGit()
  await capture(await world.runner("a"), folder)
  expect(commands()).not.toContain("update-index")

  const treeFile = join(store, "objects", snapshot.slice(0, 2), snapshot.slice(2))
  const tree = fs.readFileSync(treeFile)
  await sweepObjects(new Store(store), [], false, { signal: new AbortController().signal, extend: () => {} })
  fs.writeFileSync(treeFile, tree)

  const restarted = await world.runner("a")
  const copy = join(home, "copy")
  fs.mkdirSync(copy)
  await Effect.runPromise(restarted.apply(copy, { from: EMPTY_TREE, to: await capture(restarted, folder) }))
  expect(read(copy)).toEqual({ a: "unchanged" })
})

it("leaves the data folder and the shared one out of a folder around them", async () => {
  const { home, folder, runner } = sharing({ a: "1" })
  const a = await runner("a")
  const from = await capture(a, folder)
  const changes = await Effect.runPromise(a.changes({ from, to: await capture(a, home) }))

  expect(changes.map(({ path }) => path)).toEqual(["a", "project/a"])
})

it.each([
  ["absent", "it does not exist"],
  ["project/a", "it is not a folder"],
])("refuses the shared folder %s, and makes none", async (name, problem) => {
  const { home, data } = makeWorld({ a: "1" })
  const { message } = await Effect.runPromise(Effect.flip(open(data, join(home, name))))

  expect(message).toContain(`${join(home, name)} cannot be used: ${problem}`)
  expect(fs.readdirSync(home)).toEqual(["project"])
})
