import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { ObservedPaths } from "../../src/workspace/git/capture/ObservedPaths.ts"
import { gitSnapshots } from "../../src/workspace/git/layer.ts"
import { Snapshots } from "../../src/workspace/Snapshots.ts"
import { makeWorld, untilSettled, write } from "./world.ts"

const settle = async (world) => {
  await untilSettled()
  return world.capture()
}

it("starts no git process for an unchanged folder, and still sees each kind of change", async () => {
  const world = makeWorld({ ".gitignore": "*.log", a: "1", "a.log": "1", "d/e/f": "1", g: "1", h: "1", i: "1" })
  // Git lists a file as new as its index at every check, which would hide a capture that watches only those.
  for (const name of ["a", ".gitignore"]) fs.utimesSync(join(world.folder, name), 1e9, 1e9)
  world.commitAll()
  await world.capture()
  const commands = world.interceptGit()
  const at = (name) => join(world.folder, name)
  const byGit = async () => {
    const directory = fs.mkdtempSync(join(world.home, "fresh-"))
    const capture = Effect.flatMap(Snapshots, (snapshots) => snapshots.capture(world.folder))
    return (await Effect.runPromise(Effect.provide(capture, gitSnapshots({ directory, exclude: [] })))).snapshot
  }
  const changes = {
    "an edit of the same size": () => write(world.folder, { a: "2" }),
    "an edit of a file that the index lags on": () => write(world.folder, { a: "3" }),
    "a new file deep down": () => write(world.folder, { "d/e/new": "1" }),
    "an edit of that file": () => write(world.folder, { "d/e/new": "2" }),
    "a removal": () => write(world.folder, { "d/e/f": null }),
    "a mode": () => fs.chmodSync(at("a"), 0o755),
    "an ignored file that becomes tracked": () => world.git("add -f a.log"),
    "a rule in .gitignore": () => write(world.folder, { ".gitignore": "*.log\nnew" }),
    "a file that stops being tracked": () => world.git("rm --cached a.log g h i"),
    "a rule of the repository": () => write(world.folder, { ".git/info/exclude": "g" }),
    "a rule of the user": () => write(world.home, { ".config/git/ignore": "h" }),
    "a setting of the user": () => write(world.home, { rules: "i", ".gitconfig": "[core]\nexcludesFile = ~/rules" }),
  }

  for (const [name, change] of Object.entries(changes)) {
    const before = await settle(world)
    commands()
    expect(await world.capture()).toBe(before)
    expect(commands(), `before ${name}`).toEqual([])

    change()
    const after = await world.capture()
    expect(after, name).not.toBe(before)
    expect(after, name).toBe(await byGit())
  }
})

it.each([
  ["on Heddle's own device", (folder) => fs.statSync(folder).dev],
  ["on another device", () => -1],
])("trusts a file's times only once they are a tick old: %s", async (_, deviceOf) => {
  const { folder } = makeWorld({ a: "1" })
  const file = join(folder, "a")
  const observedAfter = async (ms: number) => {
    vi.setSystemTime(fs.statSync(file).ctimeMs + ms)
    const observed = new ObservedPaths(deviceOf(folder), undefined)
    await observed.inspect(file)
    return observed
  }
  onTestFinished(() => void vi.useRealTimers())
  await untilSettled()

  expect(await (await observedAfter(5)).seesNoChange()).toBe(false)
  const observed = await observedAfter(5000)
  expect(await observed.seesNoChange()).toBe(true)
  fs.writeFileSync(file, "2")
  expect(await observed.seesNoChange()).toBe(false)
})
