// Times the diff of a thread's runs, with hand edits between them, and of ten times as many. Argument: [runs]
import assert from "node:assert/strict"
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { cpus, tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { gitSnapshots } from "../packages/core/src/workspace/git/layer.ts"
import { type DiffStep, Snapshots } from "../packages/core/src/workspace/Snapshots.ts"

const GROWTH = 10
const ROUNDS = 7
const [few = 30] = process.argv.slice(2).map(Number)

const home = mkdtempSync(join(tmpdir(), "heddle-bench-"))
const folder = join(home, "project")
const layer = gitSnapshots({ directory: join(home, "snapshots"), exclude: [] })
const snapshots = Effect.runSync(Effect.provide(Snapshots, layer))

const edit = async (author: string, paths: ReadonlyArray<string>): Promise<string> => {
  for (const path of paths) appendFileSync(join(folder, path), `${author}\n`)
  return (await Effect.runPromise(snapshots.capture(folder))).snapshot
}

const medianMs = async (steps: ReadonlyArray<DiffStep>): Promise<number> => {
  const times = []
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now()
    const { patch } = await Effect.runPromise(snapshots.diff(steps))
    times.push(performance.now() - start)
    assert.deepEqual(patch.match(/^\+\w+$/gm), Array(steps.length * 2).fill("+agent"))
  }
  return times.sort((a, b) => a - b)[ROUNDS >> 1] ?? 0
}

try {
  mkdirSync(join(folder, "src"), { recursive: true })
  const steps: Array<DiffStep> = []
  for (let run = 0; run < few * GROWTH; run++) {
    // The person edits the file that the last run made, and one that every run edits too.
    const from = await edit("person", ["src/both.txt", `src/${run}.txt`])
    const paths = ["src/both.txt", `src/${run + 1}.txt`]
    steps.push({ from, to: await edit("agent", paths), paths })
  }

  const [short, long] = [await medianMs(steps.slice(0, few)), await medianMs(steps)]
  console.log(`${cpus().length} x ${cpus()[0]?.model}`)
  console.log(`${few} runs: ${short.toFixed(0)} ms, ${steps.length} runs: ${long.toFixed(0)} ms`)
  console.log(`ratio ${(long / short).toFixed(1)}`)
  if (long / short > GROWTH) {
    console.error(`${GROWTH} times the runs took more than ${GROWTH} times as long.`)
    process.exitCode = 1
  }
} finally {
  rmSync(home, { recursive: true, force: true })
}
