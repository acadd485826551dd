import { readFileSync } from "node:fs"
import { join } from "node:path"
import type { CreateThread, ForkThread, MergeBack } from "@heddle/contracts"
import { type TestThread, testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { startWorld } from "../engine/world.ts"
import { type Files, makeWorld, write } from "../snapshots/world.ts"

type Without<Command, Names extends string> = Partial<Omit<Command, "type" | "commandId" | Names>>

/** The engine on its own snapshots, with the thread `main` in a repository that has the files in one commit. */
export const startProject = (files: Files = {}, options: Parameters<typeof startWorld>[0] = {}) =>
  Effect.gen(function* () {
    const disk = makeWorld({ "a.txt": "0\n", ".gitignore": "node_modules/\n.env*\n", ...files })
    disk.commitAll()
    disk.git("branch -M main")
    const heddle = yield* startWorld({ snapshots: undefined, ...options })

    const opened = (threadId: string) =>
      Effect.map(testThread(heddle, threadId).get, ({ thread: { worktreePath: folder } }) => ({
        ...testThread(heddle, threadId),
        folder,
        read: (path: string) => readFileSync(join(folder, path), "utf8"),
        write: (changes: Files) => write(folder, changes),
        git: (...lines: ReadonlyArray<string>) =>
          lines
            .map((line) => disk.git(line, folder))
            .join("")
            .trimEnd(),
      }))
    const create = (threadId: string, settings: Without<CreateThread, "threadId"> = {}) =>
      Effect.zipRight(heddle.thread([], { threadId, worktreePath: disk.folder, ...settings }), opened(threadId))

    return {
      heddle,
      home: disk.home,
      create,
      main: yield* create("main"),
      isolate: (targetThreadId: string, more: Without<ForkThread, "targetThreadId"> = {}) =>
        heddle
          .dispatch({ type: "thread.fork", sourceThreadId: "main", targetThreadId, workspace: "isolated", ...more })
          .pipe(Effect.zipRight(opened(targetThreadId))),
      merge: (sourceThreadId: string, more: Without<MergeBack, "sourceThreadId"> = {}) =>
        heddle.dispatch({ type: "thread.merge_back", sourceThreadId, targetThreadId: "main", files: true, ...more }),
      /** A turn in which the agent writes the files, and then runs the git commands. */
      edit: (thread: TestThread, changes: Files, ...commands: ReadonlyArray<string>) =>
        Effect.gen(function* () {
          const turn = yield* heddle.begin(thread, "edit")
          write(turn.settings.cwd, changes)
          for (const command of commands) disk.git(command, turn.settings.cwd)
          yield* turn.complete
          return yield* thread.idle
        }),
    }
  })
