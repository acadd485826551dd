import { execFileSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { expect } from "@effect/vitest"
import { checkpointIdFor } from "@heddle/contracts"
import { type TestCommand, testThread } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { type EngineOptions, engineLayer, Heddle } from "../../src/engine/layer.ts"
import { type Files, writeFiles } from "../engine/folder.ts"
import { onPuppet } from "../engine/world.ts"

export const gitAt =
  (cwd: string) =>
  (command: string): string =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...command.split(" ")], {
      cwd,
      env: { PATH: process.env.PATH },
      encoding: "utf8",
      stdio: "pipe",
    })

/** The engine on a data folder that the test places, and may move once the scope has closed. */
export const startAt = (data: string, options: Pick<EngineOptions, "snapshots"> = {}) =>
  Effect.gen(function* () {
    const puppet = yield* makePuppet()
    const { providers } = yield* puppet.providers
    const api = Context.get(yield* Layer.build(engineLayer({ data, providers, ...options })), Heddle)
    const dispatch = (command: TestCommand) => api.dispatch({ commandId: randomUUID(), ...command })
    const thread = (threadId: string) => testThread({ api, dispatch, afterTurn: () => Effect.void }, threadId)
    return {
      api,
      puppet,
      dispatch,
      thread,
      create: (threadId: string, worktreePath?: string) =>
        dispatch({ type: "thread.create", threadId, worktreePath, ...onPuppet }),
      folderOf: (threadId: string) => Effect.map(thread(threadId).get, (view) => view.thread.worktreePath),
      /** A turn in which the agent writes the files. */
      edit: (threadId: string, files: Files) =>
        Effect.gen(function* () {
          yield* thread(threadId).post("edit")
          const ended = Effect.flatMap(thread(threadId).idle, ({ runs }) => Effect.die(runs.at(-1)?.error))
          const turn = yield* Effect.raceFirst(puppet.nextTurn, ended)
          writeFiles(turn.settings.cwd, files)
          yield* turn.complete
          expect((yield* thread(threadId).idle).runs.at(-1)?.error).toBeNull()
        }),
      forkIsolated: (sourceThreadId: string, targetThreadId: string, atRun?: number) => {
        const checkpointId = atRun === undefined ? undefined : checkpointIdFor(sourceThreadId, atRun)
        const sourcePoint = checkpointId === undefined ? undefined : ({ type: "checkpoint", checkpointId } as const)
        return dispatch({ type: "thread.fork", sourceThreadId, targetThreadId, sourcePoint, workspace: "isolated" })
      },
      merge: (sourceThreadId: string, targetThreadId: string) =>
        dispatch({ type: "thread.merge_back", sourceThreadId, targetThreadId, files: true }),
      rollBack: (threadId: string, toRun: number, force = false) => thread(threadId).rollback({ toRun, force }),
    }
  })

export type Site = Effect.Effect.Success<ReturnType<typeof startAt>>
