import { execFileSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect } from "@effect/vitest"
import type { HeddleError, ThreadProjection } from "@heddle/contracts"
import { awaitProjection, scratchFolder, type TestCommand, testThread, withPuppet } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Snapshots } from "../../../core/src/workspace/Snapshots.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { workspacesOnPostgres } from "../../src/workspace/layer.ts"
import { freshDatabase, sql, untilRow } from "../postgres/world.ts"

export type Files = Readonly<Record<string, string>>

export const write = (folder: string, files: Files): void => {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content)
  }
}

/** Makes the folder a repository, with these files in its one commit. */
export const commitAll = (folder: string, files: Files): void => {
  write(folder, files)
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
  const options = { cwd: folder, env: { PATH: process.env.PATH }, stdio: "pipe" } as const
  for (const command of ["init", "add -A", "commit -m all"])
    execFileSync("git", [...author, ...command.split(" ")], options)
}

export const read = (folder: string): Files =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]))

export const noticesOf = ({ visibleTurnItems }: ThreadProjection): Record<string, string> =>
  Object.fromEntries(visibleTurnItems.flatMap(({ item }) => (item.type === "notice" ? [[item.code, item.text]] : [])))

export const IN_THIS_DATABASE = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"

/** One runner holds a folder's lock, and another has begun to try for it. */
export const untilOneWaitsForFolder = (url: string) =>
  untilRow(
    url,
    `SELECT FROM pg_locks WHERE ${IN_THIS_DATABASE} AND objsubid = 1 AND mode = 'ExclusiveLock'
    HAVING count(DISTINCT pid) > 1`,
  )

export const cutFolderLocks = (url: string) =>
  sql(
    url,
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'heddle-folders'",
  )

/** An engine with a data folder of its own. Like any, it ends the runs that are open when it starts. */
const startRunner = (url: string, shared: string | undefined, snapshots?: Layer.Layer<Snapshots>) =>
  Effect.gen(function* () {
    const store = {
      writer: postgresLayer({ url, role: "runner" }),
      reader: postgresLayer({ url, role: "reader" }),
      workspaces: workspacesOnPostgres({ url }),
    }
    const harness = yield* withPuppet({ store, shared, snapshots })
    const { api, data, puppet } = harness
    const dispatch = (command: TestCommand) => harness.dispatch({ commandId: randomUUID(), ...command })
    const thread = (threadId: string) => testThread({ api, dispatch, afterTurn: () => Effect.void }, threadId)

    const begin = (threadId: string) =>
      Effect.gen(function* () {
        yield* thread(threadId).post("work")
        const turn = yield* puppet.nextTurn
        const folder = turn.settings.cwd
        const call = turn.channel.start("call", { type: "tool_call", name: "shell", input: {}, output: null })
        return {
          folder,
          write: (files: Files) => write(folder, files),
          callTool: Effect.zipRight(
            call,
            awaitProjection(api, threadId, (now) => now.visibleTurnItems.at(-1)?.item.type === "tool_call"),
          ),
          end: Effect.zipRight(turn.complete, thread(threadId).idle),
        }
      })

    return {
      api,
      data,
      dispatch,
      thread,
      begin,
      verify: harness.verify,
      /** Without a path, the thread has a private folder. */
      create: (threadId: string, worktreePath?: string) =>
        dispatch({ type: "thread.create", threadId, worktreePath, modelSelection: { instanceId: "puppet" } }),
      isolate: (sourceThreadId: string, targetThreadId: string) =>
        dispatch({ type: "thread.fork", sourceThreadId, targetThreadId, workspace: "isolated" }),
      /** A whole turn. It gives the folder. */
      edit: (threadId: string, files: Files = {}) =>
        Effect.gen(function* () {
          const turn = yield* begin(threadId)
          turn.write(files)
          yield* turn.end
          return turn.folder
        }),
      /** A turn that must fail for want of its folder, before the agent hears of it. It gives the message. */
      cannotReach: (threadId: string) =>
        Effect.gen(function* () {
          const reached = Effect.flatMap(puppet.nextTurn, ({ settings }) => Effect.dieMessage(`Ran in ${settings.cwd}`))
          const { status, error } = yield* Effect.raceFirst(thread(threadId).send("work"), reached)
          expect({ status, tag: error?._tag }).toEqual({ status: "failed", tag: "FolderNotFound" })
          expect(error?.message).toMatch(/thread\.update|Mount it again/)
          return error?.message
        }),
      /** The call fails, and writes no event. */
      refuses: (call: Effect.Effect<unknown, HeddleError>) =>
        Effect.gen(function* () {
          const before = yield* harness.log
          const error = yield* Effect.flip(call)
          expect(yield* harness.log).toBe(before)
          return error
        }),
    }
  })

/** Two runners on one store, and a user's folder that both can reach. */
export const startCluster = (options: { readonly shared: boolean }) =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const project = yield* scratchFolder
    const shared = join(yield* scratchFolder, "shared")
    mkdirSync(shared)
    const start = (folder = options.shared ? shared : undefined, snapshots?: Layer.Layer<Snapshots>) =>
      startRunner(url, folder, snapshots)
    const [a, b] = [yield* start(), yield* start()]
    yield* Effect.addFinalizer(() => a.verify)
    return { url, project, shared, a, b, start }
  })
