import { execFileSync } from "node:child_process"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { beforeAll, expect, it } from "vitest"
import { buildRelease } from "../../../apps/bench/src/subjects/install.ts"
import { installation, scratchFolder } from "../../../apps/orchestrator/test/cli/binary.ts"
import { httpApi } from "../../../apps/orchestrator/test/live/http.ts"
import { root } from "../../../test/root.ts"
import { readFiles } from "../../core/test/engine/folder.ts"
import { databaseForTest } from "./postgres/world.ts"
import { settingsFor, startModel } from "./runners/model.ts"
import { KEY_VARIABLE } from "./runners/runner.ts"
import { until } from "./runners/waiting.ts"

const ENV = { HEDDLE_TOKEN: "made-up-token-of-both-versions", [KEY_VARIABLE]: "made-up-key" }

const STORES = {
  "a data folder": async () => ({ store: [], serving: [] }),
  "a PostgreSQL store": async () => ({ store: ["--database", await databaseForTest()], serving: [] }),
  "a cluster's store": async () => ({
    store: ["--database", await databaseForTest()],
    serving: ["--cluster", "127.0.0.1:0", "--shared", scratchFolder()],
  }),
}

let release: string
beforeAll(() => {
  release = join(buildRelease(root), "dist", "heddle.js")
})

type Server = Awaited<ReturnType<typeof serve>>

const serve = async (heddle: ReturnType<typeof installation>, flags: ReadonlyArray<string>) => {
  const { child, finished, saw, written } = heddle.launch("serve", "--port", "0", ...flags)
  await saw("out", "\n")
  const { call } = httpApi(/http:\/\/\S+/.exec(written.out)[0], ENV.HEDDLE_TOKEN)
  const dispatch = (command: object) => call("dispatch", { commandId: crypto.randomUUID(), ...command })
  const get = (threadId: string) => call("thread.get", { threadId })
  const post = (threadId: string, text: string) => dispatch({ type: "message.dispatch", threadId, text })
  const settled = (threadId: string) => call("thread.wait", { threadId }).then(() => get(threadId))
  const send = async (threadId: string, text: string) => {
    await post(threadId, text)
    expect((await settled(threadId)).runs.at(-1)).toMatchObject({ status: "completed" })
  }
  const kill = () => child.kill("SIGKILL") && finished
  return { call, dispatch, get, post, settled, send, kill }
}

const gitIn = (folder: string, ...words: ReadonlyArray<string>): string =>
  execFileSync("git", ["-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com", ...words], {
    env: { PATH: process.env.PATH, HOME: folder },
    encoding: "utf8",
    stdio: "pipe",
  }).trim()

const makeRepository = (): string => {
  const repository = scratchFolder()
  writeFileSync(join(repository, "readme.txt"), "committed\n")
  gitIn(repository, "init")
  gitIn(repository, "add", ".")
  gitIn(repository, "commit", "-m", "First")
  return repository
}

const filesIn = (folder: string) =>
  Object.fromEntries(
    Object.entries(readFiles(folder)).flatMap(([name, text]) =>
      /^\.git(\/|$)/.test(name) ? [] : [[name, text.trim()]],
    ),
  )

const isolate = (sourceThreadId: string, targetThreadId: string) => ({
  type: "thread.fork",
  sourceThreadId,
  targetThreadId,
  workspace: "isolated",
})

const mergeBack = (sourceThreadId: string, targetThreadId: string) => ({
  type: "thread.merge_back",
  sourceThreadId,
  targetThreadId,
  files: true,
})

const rollback = (threadId: string, to: number) => ({
  type: "checkpoint.rollback",
  threadId,
  checkpointId: `${threadId}:checkpoint:${to}`,
})

const AT_REST = ["main", "merged", "unused", "plain", "copy"]

/** A thread in a repository and one in a private folder, each with isolated forks. */
const liveIn = async ({ dispatch, send }: Server, repository: string) => {
  await dispatch({ type: "thread.create", threadId: "main", worktreePath: repository, ...settingsFor("agent") })
  await send("main", "!write main.txt one")
  await dispatch(isolate("main", "merged"))
  await send("merged", "!write merged.txt merged")
  await send("main", "!write main.txt two")
  await dispatch(mergeBack("merged", "main"))
  await send("main", "Take note")
  await dispatch(isolate("main", "unused"))
  await dispatch(isolate("main", "apart"))
  await send("apart", "!write apart.txt one")

  await dispatch({ type: "thread.create", threadId: "plain", ...settingsFor("agent") })
  await send("plain", "!write plain.txt one")
  await dispatch(isolate("plain", "copy"))
  await send("copy", "!write plain.txt copy")
}

const viewsOf = ({ get, call }: Server) =>
  Promise.all(
    AT_REST.map(async (threadId) => {
      const view = await get(threadId)
      const files = filesIn(view.thread.worktreePath)
      return {
        view,
        files,
        log: await call("events.read", { threadId }),
        diff: await call("thread.diff", { threadId }),
      }
    }),
  )

const isAlive = (pid: string): boolean => {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).startsWith("Z")
  } catch {
    return false
  }
}

it.each(Object.keys(STORES))("opens %s that the release left when it was killed, and goes on", async (kind) => {
  const { store, serving } = await STORES[kind]()
  const [model, repository, today] = [await startModel(), makeRepository(), installation(ENV)]
  const [config, pidFile] = [join(today.home, "config.json"), join(today.home, "command.pid")]
  writeFileSync(config, JSON.stringify({ providers: { agent: model.config } }))
  const flags = ["--config", config, ...store, ...serving]
  const verify = async () => expect(await today.ok("verify", ...store)).toContain("The projections match the log")

  const old = await serve(installation(ENV, { home: today.home, binary: release }), flags)
  await liveIn(old, repository)
  const repeated = { type: "thread.update", commandId: "once", threadId: "apart", title: "Apart" }
  const receipt = await old.dispatch(repeated)
  const views = await viewsOf(old)
  const { thread, turnItems } = await old.get("apart")
  const apart = thread.worktreePath
  await old.post("apart", `!shell echo half > half.txt; echo $$ > ${pidFile}; exec sleep 120`)
  const pid = await until("the command runs", () => existsSync(pidFile) && readFileSync(pidFile, "utf8").trim())
  await old.post("apart", "!write queued.txt queued")
  await old.kill()

  const server = await serve(today, flags)
  const { dispatch, send, get } = server
  const recovered = await server.settled("apart")
  expect(recovered.runs.map(({ status }) => status)).toEqual(["completed", "interrupted", "completed"])
  expect(recovered.turnItems.slice(0, turnItems.length)).toMatchObject(turnItems)
  expect(recovered.turnItems).toContainEqual(expect.objectContaining({ type: "notice", code: "crashed" }))
  expect(isAlive(pid)).toBe(false)
  // A view may gain fields.
  expect(await viewsOf(server)).toMatchObject(views)
  expect(await dispatch(repeated)).toEqual(receipt)
  await verify()

  await send("apart", "!write apart.txt two")
  expect(model.requests.at(-1).history.prompts).toEqual([
    "!write main.txt one",
    "!write main.txt two",
    expect.stringContaining("Take note"),
    "!write apart.txt one",
    expect.stringContaining("!shell echo half"),
    "!write queued.txt queued",
    "!write apart.txt two",
  ])
  expect(gitIn(apart, "branch", "--show-current")).toBe(thread.branch)
  const inherited = { "readme.txt": "committed", "main.txt": "two", "merged.txt": "merged" }
  const all = { ...inherited, "apart.txt": "two", "half.txt": "half", "queued.txt": "queued" }
  expect([filesIn(apart), filesIn(repository)]).toEqual([all, inherited])

  const merged = (await get("merged")).thread.worktreePath
  expect(await dispatch({ type: "thread.delete", threadId: "merged" })).not.toHaveProperty("kept")
  expect([existsSync(merged), gitIn(repository, "worktree", "list").includes(merged)]).toEqual([false, false])

  await dispatch(mergeBack("apart", "main"))
  expect(filesIn(repository)).toEqual(all)
  await dispatch(rollback("apart", 1))
  expect(filesIn(apart)).toEqual({ ...inherited, "apart.txt": "one" })
  await dispatch(rollback("main", 1))
  expect(filesIn(repository)).toEqual({ "readme.txt": "committed", "main.txt": "one" })

  await send("unused", "!write unused.txt used")
  expect(filesIn((await get("unused")).thread.worktreePath)).toEqual({ ...inherited, "unused.txt": "used" })
  await dispatch(mergeBack("copy", "plain"))
  expect(filesIn((await get("plain")).thread.worktreePath)).toEqual({ "plain.txt": "copy" })
  await verify()
})
