import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { environmentIn } from "../processes/child.ts"
import { childScript, root } from "../processes/paths.ts"
import { noted, type ScaleBenchmark } from "./benchmark.ts"
import { endedChildrenCpuMs, NEEDS_LINUX } from "./cluster/meters.ts"
import { scratchFolder, serve } from "./heddle.ts"
import { against, inTurn, quantile } from "./ratios.ts"
import { ECHO } from "./stores.ts"

const MOST_CPU_MS = 100

/** Linux counts CPU time in steps of 10 ms, so a sample is the mean of several runs. */
const RUNS_PER_SAMPLE = 5

export const cliCommand: ScaleBenchmark = {
  name: "cli-command",
  run: async ({ quick }) => {
    const name = "the CPU for `heddle list` through a server"
    if (process.platform !== "linux") return [{ name, measured: NEEDS_LINUX, target: "", met: null }]
    await using data = await scratchFolder()
    await using heddle = await serve(data.path)
    const title = "The only thread"
    await heddle.call("dispatch", { type: "thread.create", commandId: "c", threadId: "t", title, modelSelection: ECHO })

    const env = { ...environmentIn(data.path), HEDDLE_TOKEN: heddle.token }
    const cpuOf = (args: ReadonlyArray<string>) => async () => {
      const before = endedChildrenCpuMs()
      for (let run = 0; run < RUNS_PER_SAMPLE; run++) {
        const { stdout } = await promisify(execFile)(process.execPath, args, { env })
        assert(stdout.includes(title), "the list lacks the thread")
      }
      return (endedChildrenCpuMs() - before) / RUNS_PER_SAMPLE
    }
    const list = cpuOf([join(root, "dist", "heddle.js"), "list", "--data", data.path])
    // The first run writes V8's cached code.
    await list()
    const samples = await inTurn(quick ? 1 : 5, list, cpuOf([childScript("request"), heddle.url]))
    const cpuMs = { subject: quantile(samples.subject, 0.5), baseline: quantile(samples.baseline, 0.5) }
    return [
      {
        name,
        measured: `${cpuMs.subject.toFixed(0)} ms`,
        target: `at most ${MOST_CPU_MS} ms`,
        met: cpuMs.subject <= MOST_CPU_MS,
      },
      noted("the same, against its floor: Node making one request", against(cpuMs)),
    ]
  },
}
