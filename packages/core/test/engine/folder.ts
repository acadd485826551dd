import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { checkpointIdFor } from "@heddle/contracts"
import { scratchFolder, type TestThread, testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type GitSnapshotsOptions, gitSnapshots } from "../../src/workspace/git/layer.ts"
import { Snapshots } from "../../src/workspace/Snapshots.ts"
import { startWorld, type World } from "./world.ts"

/** Contents by path. Null removes the file. */
export type Files = Readonly<Record<string, string | null>>

export const writeFiles = (folder: string, files: Files): void => {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    if (content === null) rmSync(join(folder, path), { recursive: true })
    else writeFileSync(join(folder, path), content)
  }
}

export const readFiles = (folder: string): Files =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((file) => [file.slice(folder.length + 1), readFileSync(file, "latin1")]),
  )

/** The engine on real snapshots. `tamper` is called at each start of the engine, and may replace their operations. */
export const startWithFiles = (
  tamper: (real: Snapshots["Type"]) => Partial<Snapshots["Type"]> = () => ({}),
  {
    limits,
    ...options
  }: Pick<Parameters<typeof startWorld>[0], "capabilities"> & Pick<GitSnapshotsOptions, "limits"> = {},
) =>
  Effect.gen(function* () {
    const store = yield* scratchFolder
    const snapshots = Layer.provide(
      Layer.effect(
        Snapshots,
        Effect.map(Snapshots, (real) => ({ ...real, ...tamper(real) })),
      ),
      gitSnapshots({ directory: store, exclude: [], limits }),
    )
    const heddle = yield* startWorld({ snapshots, ...options })
    return {
      heddle,
      store,
      thread: yield* heddle.thread(),
      files: () => readFiles(heddle.folder),
      write: (files: Files) => writeFiles(heddle.folder, files),
      /** A turn in which the agent writes the files. */
      edit: (thread: TestThread, files: Files) =>
        Effect.gen(function* () {
          const turn = yield* heddle.begin(thread, "edit")
          writeFiles(turn.settings.cwd, files)
          yield* turn.complete
          return yield* thread.idle
        }),
    }
  })

/** An isolated fork, at the source's nth checkpoint if one is given, with the folder that it got. */
export const forkIsolated = (heddle: World, source: TestThread, id: string, ordinal?: number) =>
  Effect.gen(function* () {
    const sourcePoint =
      ordinal === undefined
        ? undefined
        : ({ type: "checkpoint", checkpointId: checkpointIdFor(source.id, ordinal) } as const)
    yield* heddle.dispatch({
      type: "thread.fork",
      sourceThreadId: source.id,
      targetThreadId: id,
      sourcePoint,
      workspace: "isolated",
    })
    const fork = testThread(heddle, id)
    return { ...fork, folder: (yield* fork.get).thread.worktreePath }
  })
