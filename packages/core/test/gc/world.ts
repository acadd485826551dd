import { type Harness, type TestThread, testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { startHarness } from "../../../testkit/src/harness/harness.ts"
import { makePuppet, type Puppet } from "../../../testkit/src/harness/puppet.ts"
import { collectGarbage } from "../../src/maintenance/gc/index.ts"
import { type Files, makeWorld, write } from "../snapshots/world.ts"

const movesOf = (heddle: Harness, puppet: Puppet, folder: string) => {
  const folderOf = (thread: TestThread) => Effect.map(thread.get, ({ thread }) => thread.worktreePath ?? "")
  return {
    heddle,
    puppet,
    folderOf,
    create: (threadId: string, worktreePath: string | undefined = folder) =>
      heddle.thread([], { threadId, worktreePath }),
    open: (threadId: string) => testThread(heddle, threadId),
    erase: ({ id }: TestThread) => heddle.dispatch({ type: "thread.delete", threadId: id }),
    /** Deletes the thread and gives its folder, which a passing file keeps from going at once. */
    leaveToGc: (thread: TestThread) =>
      Effect.gen(function* () {
        const own = yield* folderOf(thread)
        write(own, { passing: "by hand" })
        yield* heddle.dispatch({ type: "thread.delete", threadId: thread.id })
        write(own, { passing: null })
        return own
      }),
    isolate: ({ id }: TestThread, targetThreadId: string) =>
      heddle
        .dispatch({ type: "thread.fork", sourceThreadId: id, targetThreadId, workspace: "isolated" })
        .pipe(Effect.as(testThread(heddle, targetThreadId))),
    /** A turn in which the agent writes the files. */
    edit: (thread: TestThread, files: Files) =>
      Effect.gen(function* () {
        yield* thread.post("edit")
        const turn = yield* puppet.nextTurn
        write(turn.settings.cwd, files)
        yield* Effect.zipRight(turn.complete, thread.idle)
      }),
  }
}

export type Moves = ReturnType<typeof movesOf>

/** A data folder whose engine runs only within `live`, since gc needs the lock. */
export const makeGcWorld = (files: Files = {}) => {
  const world = makeWorld(files)
  let commands = 0
  return Object.assign(world, {
    gc: (options?: Parameters<typeof collectGarbage>[1]) => Effect.runPromise(collectGarbage(world.data, options)),
    live: <A, E>(work: (moves: Moves) => Effect.Effect<A, E>): Promise<A> =>
      Effect.gen(function* () {
        const puppet = yield* makePuppet()
        const heddle = yield* startHarness({ root: world.home, instanceId: "puppet", providers: puppet.providers })
        const { dispatch } = heddle
        // The harness numbers its commands from 1 in each life.
        const numbered: Harness["dispatch"] = (command) => dispatch({ commandId: `gc-${++commands}`, ...command })
        const moves = movesOf(Object.assign(heddle, { dispatch: numbered }), puppet, world.folder)
        return yield* Effect.tap(work(moves), heddle.verify)
      }).pipe(Effect.scoped, Logger.withMinimumLogLevel(LogLevel.None), Effect.runPromise),
  })
}
