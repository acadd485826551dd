import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import type { HeddleError } from "@heddle/contracts"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { collectGarbage } from "../../src/maintenance/gc/index.ts"
import { verifyStore } from "../../src/maintenance/verify.ts"
import { gitSnapshots } from "../../src/workspace/git/layer.ts"
import { SnapshotError, Snapshots } from "../../src/workspace/Snapshots.ts"
import { readFiles, startWithFiles, writeFiles } from "../engine/folder.ts"
import { gitAt, type Site, startAt } from "./site.ts"

const START = { "a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n" }

const makeProject = (folder: string, isRepository: boolean) => {
  writeFiles(folder, START)
  if (isRepository) for (const command of ["init", "add -A", "commit -m first"]) gitAt(folder)(command)
}

/** As `mv` does it between two disks. */
const copyAndRemove = (from: string, to: string) => {
  cpSync(from, to, { recursive: true })
  rmSync(from, { recursive: true })
}

const using = <A, E>(data: string, work: (heddle: Site) => Effect.Effect<A, E>) =>
  Effect.scoped(Effect.flatMap(startAt(data), work))

/** Thread `main` has run 1, saved files from a forced rollback of run 2, and a fork with a run of its own. */
const live = (heddle: Site, project: string) =>
  Effect.gen(function* () {
    yield* heddle.create("main", project)
    yield* heddle.edit("main", { "made.txt": "made\n" })
    yield* heddle.edit("main", { "mine.txt": "agent\n" })
    writeFiles(project, { "mine.txt": "person\n" })
    yield* heddle.rollBack("main", 1, true)
    yield* heddle.forkIsolated("main", "fork")
    yield* heddle.edit("fork", { "forked.txt": "forked\n" })
  })

const restoreSaved = (heddle: Site, force = false) =>
  Effect.flatMap(heddle.api["files.saved"]({ threadId: "main" }), ({ saved }) =>
    heddle.dispatch({ type: "files.restore", threadId: "main", savedId: saved.at(-1)?.id ?? 0, force }),
  )

const pointAt = (heddle: Site, worktreePath: string, threadId = "main") =>
  heddle.dispatch({ type: "thread.update", threadId, worktreePath })

const worktreesOf = (project: string) => gitAt(project)("worktree list --porcelain").match(/(?<=^worktree ).*/gm)

describe.each([
  { how: "renamed", move: renameSync, isRepository: true },
  { how: "moved to another disk", move: copyAndRemove, isRepository: true },
  { how: "moved to another disk, with no repository", move: copyAndRemove, isRepository: false },
])("everything goes on working when it is $how:", ({ move, isRepository }) => {
  it.scoped.each([
    { what: "the data folder", from: "data", to: "new/store", data: ["data", "new/store"], project: "project" },
    { what: "the project", from: "project", to: "new/app", data: ["data", "data"], project: "new/app" },
    { what: "both", from: "project", to: "new/app", data: ["project/data", "new/app/data"], project: "new/app" },
  ])("$what", ({ what, from, to, data: [before = "", after = ""], project: place }) =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const [data, project] = [join(root, after), join(root, place)]
      makeProject(join(root, "project"), isRepository)
      yield* using(join(root, before), (heddle) => live(heddle, join(root, "project")))
      mkdirSync(join(root, "new"))
      move(join(root, from), join(root, to))
      const has = (folder: string) => ["made", "mine", "forked"].filter((name) => existsSync(`${folder}/${name}.txt`))

      yield* using(data, (heddle) =>
        Effect.gen(function* () {
          if (what === "the project") yield* pointAt(heddle, project)
          const fork = yield* heddle.folderOf("fork")
          expect([yield* heddle.folderOf("main"), fork]).toEqual([project, expect.stringContaining(`${data}/folders/`)])
          if (isRepository) {
            expect(worktreesOf(project)).toEqual([project, fork])
            expect(gitAt(fork)("status --short --branch")).toBe("## heddle/fork\n?? forked.txt\n?? made.txt\n")
          }

          yield* heddle.forkIsolated("main", "old", 1)
          yield* heddle.forkIsolated("fork", "second", 1)
          for (const id of ["old", "second"]) {
            expect((yield* heddle.thread(id).get).thread.branch).toBe(isRepository ? `heddle/${id}` : null)
            yield* heddle.thread(id).rollback({ toRun: 0, of: heddle.thread("main") })
            expect(has(yield* heddle.folderOf(id))).toEqual([])
          }
          yield* heddle.edit("fork", { "forked.txt": "again\n" })
          yield* heddle.rollBack("fork", 1)
          yield* heddle.merge("fork", "main")
          yield* restoreSaved(heddle)
          expect(has(project)).toEqual(["made", "mine", "forked"])
          yield* heddle.rollBack("main", 0)
          expect(has(project)).toEqual(["mine"])

          yield* pointAt(heddle, project, "fork")
          yield* pointAt(heddle, fork, "fork")
          yield* heddle.rollBack("fork", 0)
          expect(has(fork)).toEqual(["made"])
          for (const threadId of ["old", "second"]) yield* heddle.dispatch({ type: "thread.delete", threadId })
        }),
      )
      expect((yield* collectGarbage(data)).folders.kept).toEqual([])
      if (isRepository) expect(worktreesOf(project)).toHaveLength(2)
      expect((yield* verifyStore(data)).mismatches).toEqual([])
    }),
  )
})

it.scoped("gc frees a worktree and its registration as the first thing after a move", () =>
  Effect.gen(function* () {
    const root = yield* scratchFolder
    const [project, moved] = [join(root, "project"), join(root, "moved")]
    makeProject(project, true)
    yield* using(join(project, "data"), (heddle) =>
      Effect.gen(function* () {
        yield* heddle.create("main", project)
        yield* heddle.forkIsolated("main", "fork")
        const notes = join(yield* heddle.folderOf("fork"), "notes.txt")
        writeFileSync(notes, "This keeps the folder when its thread goes.")
        yield* heddle.dispatch({ type: "thread.delete", threadId: "fork" })
        rmSync(notes)
      }),
    )
    renameSync(project, moved)

    expect((yield* collectGarbage(join(moved, "data"))).folders).toMatchObject({ removed: { length: 1 }, kept: [] })
    expect([worktreesOf(moved), gitAt(moved)("branch --list heddle/*")]).toEqual([[moved], ""])
  }),
)

describe("a different folder at the same path", () => {
  /** Each is given `link`, which leads to `first`, and leaves the other folder at `link`. */
  const swaps: ReadonlyArray<{ what: string; isRepository: boolean; swap: (root: string) => void }> = [
    {
      what: "a link that now leads to an exact copy",
      isRepository: true,
      swap: (root) => {
        cpSync(join(root, "first"), join(root, "second"), { recursive: true })
        rmSync(join(root, "link"))
        symlinkSync("second", join(root, "link"))
      },
    },
    {
      what: "a copy, while the original stands beside it",
      isRepository: false,
      swap: (root) => {
        renameSync(join(root, "first"), join(root, "first.old"))
        cpSync(join(root, "first.old"), join(root, "first"), { recursive: true })
      },
    },
    {
      what: "a new clone",
      isRepository: true,
      swap: (root) => {
        gitAt(root)("clone --bare first origin")
        rmSync(join(root, "first"), { recursive: true })
        gitAt(root)("clone origin first")
        writeFiles(join(root, "first"), { "made.txt": "made\n" })
      },
    },
    {
      what: "another project with the same file",
      isRepository: false,
      swap: (root) => {
        rmSync(join(root, "first"), { recursive: true })
        writeFiles(join(root, "first"), { "made.txt": "made\n", "other.txt": "other\n" })
      },
    },
  ]
  it.scoped.each(swaps)("is refused, also with force: $what", ({ isRepository, swap }) =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const link = join(root, "link")
      makeProject(join(root, "first"), isRepository)
      symlinkSync("first", link)
      const heddle = yield* startAt(join(root, "data"))
      yield* live(heddle, link)
      swap(root)
      const before = readFiles(realpathSync(link))
      const refusal = (call: Effect.Effect<unknown, HeddleError>) =>
        Effect.map(Effect.flip(call), ({ _tag, message }) => (/is a different folder/.test(message) ? _tag : message))

      expect(
        yield* Effect.forEach(
          [
            heddle.api["checkpoint.preview"]({ threadId: "main", checkpointId: "main:checkpoint:0" }),
            heddle.rollBack("main", 0, true),
            restoreSaved(heddle, true),
            heddle.merge("fork", "main"),
            heddle.forkIsolated("main", "old", 1),
          ],
          refusal,
        ),
      ).toEqual(["FilesNotRestorable", "FilesNotRestorable", "InvalidRequest", "WorkspaceFailed", "WorkspaceFailed"])
      expect(readFiles(realpathSync(link))).toEqual(before)

      // New work goes to the folder that is there, in a new session, and can be undone there.
      const sessions = heddle.puppet.opened.length
      yield* heddle.edit("main", { "later.txt": "later\n" })
      expect(heddle.puppet.opened).toHaveLength(sessions + 1)
      expect(yield* refusal(heddle.rollBack("main", 0, true))).toBe("FilesNotRestorable")
      yield* heddle.rollBack("main", 1)
      expect(readFiles(realpathSync(link))).toEqual(before)
    }),
  )

  it.scoped("is not taken for the change of a run that a crash cut off", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, files } = yield* startWithFiles()
      write(START)
      yield* heddle.begin(thread, "edit")
      rmSync(heddle.folder, { recursive: true })
      write({ "other.txt": "other\n" })
      yield* heddle.crash

      yield* heddle.refuses(thread.rollback({ toRun: 0, force: true }), "FilesNotRestorable", "restoreFiles")
      expect(files()).toEqual({ "other.txt": "other\n" })
    }),
  )

  it.scoped("is left alone by the revert of an open restore, which follows the folder to its new place", () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const [data, project, moved] = [join(root, "data"), join(root, "project"), join(root, "moved")]
      makeProject(project, false)
      const halfWay = Effect.map(Snapshots, (real) => ({
        ...real,
        apply: () => {
          rmSync(join(project, "made.txt"), { force: true })
          return new SnapshotError({ message: "The disk is gone." })
        },
      }))
      const real = gitSnapshots({ directory: join(data, "snapshots"), exclude: [] })
      yield* Effect.gen(function* () {
        const heddle = yield* startAt(data, { snapshots: Layer.provide(Layer.effect(Snapshots, halfWay), real) })
        yield* heddle.create("main", project)
        yield* heddle.edit("main", { "made.txt": "made\n" })
        yield* Effect.flip(heddle.rollBack("main", 0))
      }).pipe(Effect.scoped)
      renameSync(project, moved)
      makeProject(project, false)

      const heddle = yield* startAt(data)
      expect((yield* Effect.flip(heddle.thread("main").post("go"))).message).toContain(`That one is at ${moved}`)
      yield* pointAt(heddle, moved)
      yield* heddle.edit("main", {})
      expect([readFiles(project), readFiles(moved)]).toEqual([START, { ...START, "made.txt": "made\n" }])
    }),
  )
})

describe("a copy", () => {
  it.scoped("that was put in a folder's place stays that folder, however much it changes afterwards", () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const project = join(root, "project")
      makeProject(project, false)
      const heddle = yield* startAt(join(root, "data"))
      yield* live(heddle, project)
      copyAndRemove(project, join(root, "copy"))
      renameSync(join(root, "copy"), project)
      yield* heddle.edit("main", { "a.txt": "1", "b.txt": "2", "c.txt": "3", "d.txt": "4" })

      yield* restoreSaved(heddle)
      yield* heddle.rollBack("main", 0)
      expect(readFiles(project)).toEqual({ ...START, "mine.txt": "person\n" })
    }),
  )

  it.scoped("of a project with the data folder inside takes its threads over once the original has gone", () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const [project, copy] = [join(root, "project"), join(root, "copy")]
      makeProject(project, true)
      yield* using(join(project, "data"), (heddle) => live(heddle, project))
      const linked = worktreesOf(project)
      cpSync(project, copy, { recursive: true })
      const folderInCopy = using(join(copy, "data"), (heddle) => heddle.folderOf("main"))

      expect(yield* folderInCopy).toBe(project)
      expect(worktreesOf(project)).toEqual(linked)
      expect(readFileSync(`${linked?.[1]}/.git`, "utf8")).toContain(project)
      rmSync(project, { recursive: true })
      expect(yield* folderInCopy).toBe(copy)
    }),
  )

  it.scoped("is not made up: threads stay where they were if the data folder moves without their project", () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const [project, other] = [join(root, "project"), join(root, "other")]
      makeProject(project, true)
      writeFiles(other, { "other.txt": "" })
      yield* using(join(project, "data"), (heddle) => live(heddle, project))
      renameSync(join(project, "data"), join(other, "data"))
      rmSync(project, { recursive: true })

      expect(yield* using(join(other, "data"), (heddle) => heddle.folderOf("main"))).toBe(project)
    }),
  )
})
