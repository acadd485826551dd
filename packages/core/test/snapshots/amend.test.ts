import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { gitSnapshots } from "../../src/workspace/git/layer.ts"
import { Snapshots } from "../../src/workspace/Snapshots.ts"
import { type Files, makeWorld, write } from "./world.ts"

it("gives a small edit the id that git gives the same files, and stores all of it", async () => {
  const world = makeWorld({ ".gitignore": "*.log", "a.b": "1", a0: "1", "d/e/f": "1", run: "1" })
  const byGit = () => {
    const directory = fs.mkdtempSync(join(world.home, "fresh-"))
    const capture = Effect.flatMap(Snapshots, (snapshots) => snapshots.capture(world.folder))
    return Effect.runPromise(Effect.provide(capture, gitSnapshots({ directory, exclude: [] })))
  }
  const edits: ReadonlyArray<Files | (() => void)> = [
    { a: "sorts before a.b" },
    { a: null, "a/é": "sorts after a.b" },
    { "d/e/f": "22" },
    { "d/e/f": "1" },
    { d: null },
    { d: "was a folder" },
    { run: null, "run/x": "" },
    { "a/x.log": "ignored" },
    () => fs.chmodSync(join(world.folder, "a0"), 0o755),
    { link: { link: "a0" } },
    { "a/x.log": null, link: null },
    Object.fromEntries(Array.from({ length: 30 }, (_, number) => [`many/${number}`, `${number}`])),
    { "many/3": null },
  ]
  await world.capture()

  for (const edit of edits) {
    if (typeof edit === "function") edit()
    else write(world.folder, edit)
    const snapshot = await world.capture()
    expect(snapshot).toBe((await byGit()).snapshot)
    world.git(`--git-dir=${world.store} rev-list --objects ${snapshot}`)
  }
  world.git(`--git-dir=${world.store} -c fsck.hasDotgit=ignore fsck --strict`)
})

it("takes a small edit after the store was packed", async () => {
  const world = makeWorld({ a: "1" })
  const before = await world.capture()
  for (const command of [`tag kept ${before}`, "repack -a -d"]) world.git(`--git-dir=${world.store} ${command}`)
  write(world.folder, { a: "22" })

  expect(await world.changes({ from: before, to: await world.capture() })).toEqual(["modified a"])
})
