// Compares the CPU time of a rollback with `git checkout`, and of an isolated fork with `git worktree add`.
// It counts every child process too, so it needs Linux. Arguments: [restored files] [forked files] [rounds]
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { randomBytes, randomUUID } from "node:crypto"
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { cpus, tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { open } from "../dist/lib/index.js"

const TARGET = 2
/** Node compiles Heddle's code during the first rounds. They are left out of the median, and the first is shown apart. */
const WARM_UP = 3
const FILES_PER_FOLDER = 50
const [restored = 3000, forked = 10_000, rounds = 9] = process.argv.slice(2).map(Number)

const home = realpathSync(mkdtempSync(join(tmpdir(), "heddle-bench-")))
process.env.HOME = home
process.env.XDG_CONFIG_HOME = ""

const git = (cwd, command) => {
  const config = ["user.name=Bench", "user.email=bench@example.invalid", "gc.auto=0"].flatMap((pair) => ["-c", pair])
  return `${execFileSync("git", [...config, ...command.split(" ")], { cwd, env: { PATH: process.env.PATH, HOME: home } })}`.trim()
}

/** Files of 1 to 8 KB that compress about as source code does. */
const writeAll = (folder, count) => {
  for (let file = 0; file < count; file++) {
    const parent = join(folder, `d${Math.floor(file / FILES_PER_FOLDER)}`)
    const names = randomBytes(4 * (20 + (file % 140))).toString("hex")
    mkdirSync(parent, { recursive: true })
    writeFileSync(join(parent, `f${file}.js`), names.replace(/.{8}/g, 'export const $& = require("./module").value\n'))
  }
}

const makeRepository = (name, count) => {
  const folder = join(home, name)
  writeAll(folder, count)
  for (const command of ["init -q -b main", "add -A", "commit -qm one"]) git(folder, command)
  return folder
}

/** In milliseconds, of this process and of those that it has waited for. */
const cpuTime = () => {
  const { user, system } = process.cpuUsage()
  const [childUser, childSystem] = readFileSync("/proc/self/stat", "latin1").split(") ")[1].split(" ").slice(13, 15)
  return (user + system) / 1000 + (Number(childUser) + Number(childSystem)) * 10
}

/** Nothing is left for the disk from before, and no file is so new that git must read it again. */
const timed = async (work) => {
  execFileSync("sync")
  await sleep(1100)
  const [cpu, wall] = [cpuTime(), performance.now()]
  await work()
  return { cpu: cpuTime() - cpu, wall: performance.now() - wall }
}

const median = (times, measure) =>
  times
    .slice(WARM_UP)
    .map((time) => time[measure])
    .sort((a, b) => a - b)[rounds >> 1]

/** Times Heddle beside each of git's ways, in turning order. The target holds for the first of git's. */
const compare = async (title, heddle, gits, between) => {
  const ways = [["Heddle", heddle], ...Object.entries(gits)].map(([name, work]) => ({ name, work, times: [] }))
  for (let round = 0; round < WARM_UP + rounds; round++) {
    for (const { work, times } of round % 2 === 0 ? ways.toReversed() : ways) times.push(await timed(() => work(round)))
    await between(round)
  }
  const [ours, baseline] = ways
  const ratioTo = ({ times }) => median(ours.times, "cpu") / median(times, "cpu")
  console.log(title)
  for (const way of ways) {
    const { name, times } = way
    const first = (ours.times[0].cpu / times[0].cpu).toFixed(2)
    const ratios = way === ours ? "" : `, ratio ${ratioTo(way).toFixed(2)}, and ${first} in the first round`
    console.log(
      `  ${name}: ${median(times, "cpu").toFixed(0)} ms of CPU in ${median(times, "wall").toFixed(0)} ms${ratios}`,
    )
  }
  if (ratioTo(baseline) <= TARGET) return
  console.error(`The ratio to ${baseline.name} is over the target of ${TARGET}.`)
  process.exitCode = 1
}

const agent = {
  reply: async ({ messages, settings }) => {
    if (messages.at(-1).text === "rewrite") writeAll(settings.cwd, restored)
    return "Done."
  },
}
const heddle = await open({ data: join(home, "data"), providers: { agent } })
const dispatch = (command) => heddle.dispatch({ commandId: randomUUID(), ...command })
const send = async (threadId, text) => {
  await dispatch({ type: "message.dispatch", threadId, text })
  await heddle.thread.wait({ threadId })
}
const create = (threadId, worktreePath) =>
  dispatch({ type: "thread.create", threadId, worktreePath, modelSelection: { instanceId: "agent" } })

try {
  console.log(`${git(home, "--version")}, ${cpus().length} x ${cpus()[0]?.model}`)

  const [ours, loose, packed] = ["ours", "loose", "packed"].map((name) => makeRepository(name, restored))
  for (const theirs of [loose, packed]) {
    writeAll(theirs, restored)
    for (const command of ["switch -qc two", "commit -qam two"]) git(theirs, command)
  }
  git(packed, "gc -q")
  await create("restore", ours)
  await send("restore", "rewrite")
  const back = () =>
    dispatch({ type: "checkpoint.rollback", threadId: "restore", checkpointId: "restore:checkpoint:0" })
  await compare(
    `Rollback of ${restored} files`,
    back,
    {
      "git checkout": () => git(loose, "checkout -q main"),
      "git checkout after git gc": () => git(packed, "checkout -q main"),
    },
    async () => {
      assert.equal(git(ours, "status --porcelain"), "")
      for (const theirs of [loose, packed]) git(theirs, "checkout -q two")
      await send("restore", "rewrite")
    },
  )

  const large = makeRepository("large", forked)
  git(large, "gc -q")
  await create("source", large)
  await send("source", "look")
  const fork = (round) =>
    dispatch({ type: "thread.fork", sourceThreadId: "source", targetThreadId: `fork-${round}`, workspace: "isolated" })
  const add = (round) => git(large, `worktree add -q -b plain-${round} ../plain-${round}`)
  await compare(`Isolated fork of ${forked} files`, fork, { "git worktree add": add }, async (round) => {
    const { thread } = await heddle.thread.get({ threadId: `fork-${round}` })
    assert.equal(git(thread.worktreePath, "status --porcelain"), "")
  })
} finally {
  await heddle.close()
  rmSync(home, { recursive: true, force: true })
}
