// Compares a snapshot with `git add -A && git write-tree` on a kept index. Arguments: [files] [rounds]
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { cpus, tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { gitSnapshots } from "../packages/core/src/workspace/git/layer.ts"
import { Snapshots } from "../packages/core/src/workspace/Snapshots.ts"

const TARGET = 1.2
const FOLDERS = 200
const [files = 20_000, rounds = 101] = process.argv.slice(2).map(Number)

const home = realpathSync(mkdtempSync(join(tmpdir(), "heddle-bench-")))
const repository = join(home, "repository")
const store = join(home, "snapshots")
process.env.HOME = home
process.env.XDG_CONFIG_HOME = ""

const git = (command: string, env: Record<string, string> = {}): string => {
  const config = ["user.name=Bench", "user.email=bench@example.invalid", "gc.auto=0"].flatMap((pair) => ["-c", pair])
  const options = { cwd: repository, env: { PATH: process.env.PATH, HOME: home, ...env } }
  return execFileSync("git", [...config, ...command.split(" ")], options)
    .toString()
    .trim()
}

const change = (file: number): string => {
  const path = `d${file % FOLDERS}/f${file}.txt`
  mkdirSync(dirname(join(repository, path)), { recursive: true })
  writeFileSync(join(repository, path), randomBytes(100).toString("hex"))
  return path
}

const snapshots = Effect.runSync(Effect.provide(Snapshots, gitSnapshots({ directory: store, exclude: [] })))
const keptIndex = { GIT_INDEX_FILE: join(home, "index") }
const ways = {
  git: async () => {
    git("add -A", keptIndex)
    return git("write-tree", keptIndex)
  },
  heddle: async () => (await Effect.runPromise(snapshots.capture(repository))).snapshot,
}

const summary = (times: ReadonlyArray<number>) => ({
  median: times.toSorted((a, b) => a - b)[times.length >> 1] ?? 0,
  mean: times.reduce((total, time) => total + time, 0) / times.length,
})

try {
  for (let file = 0; file < files; file++) change(file)
  // Git reads a file again for as long as it is as new as the index.
  await sleep(1100)
  for (const command of ["init -q", "add -A", "commit -qm all", "gc -q"]) git(command)
  git("read-tree HEAD", keptIndex)
  let previous = await ways.git()
  /** A snapshot is git's tree with one more folder, for modes and the state of the repository. */
  const inStore = { GIT_DIR: store, GIT_ALTERNATE_OBJECT_DIRECTORIES: join(repository, ".git/objects") }
  const differences = (from: string, to: string) => git(`diff-tree -r --name-only ${from} ${to} -- :!.git`, inStore)
  assert.equal(differences(await ways.heddle(), previous), "")

  const times = { git: [] as number[], heddle: [] as number[] }
  for (let round = 0; round < rounds; round++) {
    // Another file each time, so that the mean includes what Heddle puts off until several have changed.
    const path = change((round * 7919) % files)
    const trees = { git: "", heddle: "" }
    for (const way of round % 2 === 0 ? (["git", "heddle"] as const) : (["heddle", "git"] as const)) {
      const start = performance.now()
      trees[way] = await ways[way]()
      times[way].push(performance.now() - start)
    }
    assert.equal(differences(trees.heddle, trees.git), "")
    assert.equal(differences(previous, trees.heddle), path)
    assert.equal(
      git(`cat-file blob ${trees.heddle}:${path}`, { GIT_DIR: store }),
      git(`cat-file blob ${trees.git}:${path}`),
    )
    previous = trees.git
  }

  console.log(`${files} files, ${rounds} rounds, ${git("--version")}, ${cpus().length} x ${cpus()[0]?.model}`)
  for (const measure of ["median", "mean"] as const) {
    const [ours, theirs] = [summary(times.heddle)[measure], summary(times.git)[measure]]
    const ratio = ours / theirs
    console.log(`${measure}: Heddle ${ours.toFixed(1)} ms, git ${theirs.toFixed(1)} ms, ratio ${ratio.toFixed(2)}`)
    if (ratio <= TARGET) continue
    console.error(`The ${measure} is over the target of ${TARGET}.`)
    process.exitCode = 1
  }
} finally {
  rmSync(home, { recursive: true, force: true })
}
