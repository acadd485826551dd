import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import type { TestThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { aMomentLater, shellCall, shellIn } from "../rollback/project.ts"
import { read, write } from "../snapshots/world.ts"
import { startProject } from "../worktrees/project.ts"
import { type Moves, makeGcWorld } from "./world.ts"

const MINE = "a person wrote this\n"

const makeProject = () => {
  const world = makeGcWorld({ a: "0", lock: "0", ".gitignore": "node_modules/\n.env\n", ".worktreeinclude": ".env" })
  world.commitAll()
  write(world.folder, { ".env": "KEY=1", draft: "uncommitted" })
  return world
}

type World = ReturnType<typeof makeProject>
type Story = (moves: Moves & { fork: TestThread; folder: string; world: World }) => Effect.Effect<unknown, unknown>

/** An isolated fork with a setup, which is deleted after the story. */
const deletedAfter = async (story: Story, discard?: boolean) => {
  const world = makeProject()
  const deleted = await world.live((moves) =>
    Effect.gen(function* () {
      const { heddle, create, isolate, folderOf } = moves
      const fork = yield* isolate(yield* create("source"), "fork")
      const setup = "mkdir -p node_modules/a; echo 1 > node_modules/a/b; ln -s a node_modules/c; echo 1 | tee lock made"
      yield* heddle.dispatch({ type: "thread.update", threadId: "fork", setup })
      const folder = yield* folderOf(fork)
      yield* story({ ...moves, fork, folder, world })
      const command = { type: "thread.delete", commandId: "delete", threadId: "fork", discard } as const
      const receipt = yield* heddle.dispatch(command)
      expect(yield* heddle.dispatch(command)).toEqual(receipt)
      return { folder, kept: receipt.kept ?? [] }
    }),
  )
  return { world, ...deleted }
}

/** The boundary's `.git` comes and goes with what other programs leave in the temporary folder. */
const leftIn = ({ data }: World): string =>
  Object.entries(read(join(data, "folders")))
    .flatMap(([path, text]) => (path.startsWith(".git/") ? [] : text))
    .join("")

describe("a delete frees a worktree at once", () => {
  const merge = { type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "source", files: true } as const

  it.each<[string, Story]>([
    ["that never ran", () => Effect.void],
    ["that has only what it began with, included files and a setup's", ({ edit, fork }) => edit(fork, {})],
    [
      "whose first files the source has committed, and changed since",
      ({ world }) =>
        Effect.sync(() => {
          for (const line of ["add -A", "commit -m draft"]) world.git(line)
          write(world.folder, { draft: "later" })
        }),
    ],
    ["whose first files a run of the source has changed", ({ edit, open }) => edit(open("source"), { draft: "later" })],
    [
      "whose work was merged, hand edits too",
      ({ heddle, edit, fork, folder }) =>
        Effect.all([edit(fork, { a: "1" }), Effect.sync(() => write(folder, { mine: MINE })), heddle.dispatch(merge)]),
    ],
  ])("%s", async (_, story) => {
    const { world, folder, kept } = await deletedAfter(story)
    expect([kept, existsSync(folder), readdirSync(join(world.data, "worktrees"))]).toEqual([[], false, []])
    expect(world.git("worktree list") + world.git("branch")).not.toContain("heddle/")
  })

  it("whose work was committed, and leaves the branch", async () => {
    const { world, folder, kept } = await deletedAfter(({ edit, fork, folder, world }) =>
      Effect.gen(function* () {
        const commit = () => ["add -A", "commit -m work"].map((line) => world.git(line, folder))
        write(folder, { a: MINE })
        commit()
        yield* edit(fork, { a: "agent" })
        commit()
      }),
    )
    expect([kept, existsSync(folder), world.git("show heddle/fork:a")]).toEqual([[], false, "agent"])
  })

  it("once the last thread in it is deleted", async () => {
    const { world, folder, kept } = await deletedAfter(({ edit, fork }) =>
      Effect.zipRight(edit(fork, {}), fork.fork({ id: "shared" })),
    )
    expect([kept, existsSync(folder)]).toEqual([[], true])
    await world.live(({ open, erase }) => erase(open("shared")))
    expect(existsSync(folder)).toBe(false)
  })
})

it("leaves the uncommitted work of runs to gc", async () => {
  const { world, folder, kept } = await deletedAfter(({ edit, fork }) =>
    Effect.all([edit(fork, { a: "1", lock: "2", draft: "3" }), edit(fork, { a: "2", b: "1" })]),
  )
  expect(kept).toEqual([{ path: folder, reason: expect.stringContaining('will remove: "a", "b", "draft", "lock"') }])
  expect((await world.gc()).folders).toEqual({ removed: [folder], kept: [] })
})

describe("what a person wrote outlasts a delete and gc, until it is discarded:", () => {
  const byHand = (folder: string, path: string) => Effect.sync(() => write(folder, { [path]: MINE }))

  const setUp =
    (setup: string): Story =>
    ({ heddle, edit, fork, folder }) =>
      Effect.all([
        byHand(folder, "mine"),
        heddle.dispatch({ type: "thread.update", threadId: "fork", setup }),
        edit(fork, {}),
      ])

  const stories: ReadonlyArray<[string, Story]> = [
    ["that a setup replaced", setUp("echo made > mine")],
    ["that a setup moved", setUp("mv mine moved")],
    ["before a run", ({ edit, fork, folder }) => Effect.all([byHand(folder, "mine"), edit(fork, { b: "1" })])],
    [
      "between runs",
      ({ edit, fork, folder }) => Effect.all([edit(fork, {}), byHand(folder, "a"), edit(fork, { b: "1" })]),
    ],
    ["after the runs", ({ edit, fork, folder }) => Effect.all([edit(fork, { a: "1" }), byHand(folder, "a")])],
    [
      "that a run added to",
      ({ edit, fork, folder }) => Effect.all([byHand(folder, "a"), edit(fork, { a: `${MINE}+` })]),
    ],
    ["that a run replaced", ({ edit, fork, folder }) => Effect.all([byHand(folder, "a"), edit(fork, { a: "0" })])],
    [
      "that a run removed",
      ({ edit, fork, folder }) => Effect.all([byHand(folder, "mine"), edit(fork, { mine: null })]),
    ],
    ["in an included file", ({ edit, fork, folder }) => Effect.all([byHand(folder, ".env"), edit(fork, {})])],
    ["in a setup's file", ({ edit, fork, folder }) => Effect.all([edit(fork, {}), byHand(folder, "node_modules/a/b")])],
    [
      "in an ignored file that a run moved",
      ({ edit, fork, folder }) => Effect.all([byHand(folder, ".env"), edit(fork, { ".env": null, moved: MINE })]),
    ],
    [
      "that a forced rollback saved",
      ({ edit, fork, folder }) =>
        Effect.all([edit(fork, { a: "1" }), byHand(folder, "a"), fork.rollback({ toRun: 0, force: true })]),
    ],
  ]

  it.each(stories)("%s", async (_, story) => {
    const { world, kept } = await deletedAfter(story)
    const discard = kept.map(({ path }) => path)
    expect((await world.gc()).folders.kept.length).toBeGreaterThan(0)
    expect(leftIn(world)).toContain(MINE)

    await world.gc({ discard: discard.filter(existsSync) })
    expect(leftIn(world)).toBe("")
  })

  const merge = { type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "source", files: true } as const

  it.each<[string, (moves: Moves, fork: TestThread) => Effect.Effect<unknown, unknown>]>([
    ["untouched", () => Effect.void],
    ["replaced by a run", ({ edit }, fork) => edit(fork, { mine: "agent" })],
    [
      "passed over by a merge",
      ({ heddle, edit }, fork) => Effect.all([edit(fork, { a: "1" }), heddle.dispatch(merge)]),
    ],
  ])("that a fork began with and its source no longer has, %s", async (_, story) => {
    const world = makeProject()
    write(world.folder, { mine: MINE })
    await world.live((moves) =>
      Effect.gen(function* () {
        const fork = yield* moves.isolate(yield* moves.create("source"), "fork")
        write(world.folder, { mine: null })
        yield* Effect.zipRight(story(moves, fork), moves.erase(fork))
      }),
    )
    await world.gc()
    expect(leftIn(world)).toContain(MINE)
  })

  it("that a merge brought from a fork which has gone, and a rollback took out again", async () => {
    const world = makeProject()
    await world.live(({ heddle, create, isolate, folderOf, edit, erase }) =>
      Effect.gen(function* () {
        const source = yield* create("source")
        const fork = yield* isolate(source, "fork")
        yield* Effect.all([edit(fork, { a: "1" }), byHand(yield* folderOf(fork), "mine"), heddle.dispatch(merge)])
        yield* Effect.all([erase(fork), source.rollback({ toRun: 0 }), erase(source)])
      }),
    )
    await world.gc()
    expect(leftIn(world)).toContain(MINE)
  })

  it("that a new isolated thread began with, only once its source no longer has it", async () => {
    const world = makeProject()
    await world.live(({ heddle, erase }) =>
      Effect.gen(function* () {
        const isolated = (threadId: string) =>
          heddle.thread([], { threadId, worktreePath: world.folder, workspace: "isolated" })
        const [first, second] = [yield* isolated("first"), yield* isolated("second")]
        expect((yield* erase(first)).kept).toBeUndefined()
        write(world.folder, { draft: null })
        expect((yield* erase(second)).kept?.[0]?.reason).toContain('a person may have made: "draft".')
      }),
    )
  })

  it("that a forced rollback saved in the user's own folder, unless it has been brought back", async () => {
    const world = makeProject()
    const { kept = [] } = await world.live(({ heddle, create, edit, erase }) =>
      Effect.gen(function* () {
        const thread = yield* create("thread")
        yield* edit(thread, { a: "1", lock: "1" })
        write(world.folder, { a: MINE, lock: "brought back" })
        yield* thread.rollback({ toRun: 0, force: true })
        const [save] = (yield* heddle.api["files.saved"]({ threadId: "thread" })).saved
        write(world.folder, { lock: "brought back" })
        const receipt = yield* erase(thread)
        expect(read(receipt.kept?.[0]?.path ?? "")).toEqual({ [`saved-${save?.id}/a`]: MINE })
        return receipt
      }),
    )
    expect((await world.gc({ ignored: true })).folders.kept).toMatchObject(kept.map(({ path }) => ({ path })))
  })

  it("by the delete itself", async () => {
    const all: Story = (moves) => Effect.forEach(stories.slice(-3), ([, story]) => story(moves))
    const { world, kept } = await deletedAfter(all, true)
    expect([kept, leftIn(world)]).toEqual([[], ""])
  })

  it("but never from a folder that a thread uses", async () => {
    const { world, folder } = await deletedAfter(({ fork }) => fork.fork())
    await expect(world.gc({ discard: [folder] })).rejects.toThrow("is not a folder that a deleted thread has left")
  })
})

it.scoped("keeps what a person wrote while a run waited, and what the run moved out of an ignored folder", () =>
  Effect.gen(function* () {
    const { heddle, isolate } = yield* startProject({}, { capabilities: { reportsCalls: true } })
    const fork = yield* isolate("fork")
    fork.write({ "node_modules/patched": MINE })
    yield* aMomentLater
    const { channel, complete } = yield* heddle.begin(fork, "work")
    yield* channel.start("call", shellCall("work"))
    const asking = yield* Effect.fork(channel.ask({ kind: "command", command: "work" }))
    yield* heddle.steps({ type: "await_run_status", threadId: "fork", ordinal: 1, status: "waiting" })
    fork.write({ mine: MINE })
    yield* Effect.zipRight(fork.respond("accept"), asking.await)
    shellIn(fork.folder, "echo agent > b.txt; mv node_modules/patched moved")
    yield* Effect.all([channel.finish("call", shellCall("work")), complete, fork.idle])

    const { kept } = yield* heddle.dispatch({ type: "thread.delete", threadId: "fork" })
    expect(kept?.[0]?.reason).toContain('a person may have made: "mine", "moved".')
  }),
)

it("keeps the snapshots by which a merge leaves a setup's files out", async () => {
  const world = makeProject()
  await world.live(({ heddle, create, isolate, folderOf }) =>
    Effect.gen(function* () {
      const fork = yield* isolate(yield* create("source"), "fork")
      write(yield* folderOf(fork), { mine: MINE })
      yield* heddle.dispatch({ type: "thread.update", threadId: "fork", setup: "echo 1 > made; false" })
      yield* fork.send("go")
    }),
  )
  await world.gc()
  await world.live(({ heddle }) =>
    heddle.dispatch({ type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "source", files: true }),
  )
  expect(world.git("status --short")).toBe("?? draft\n?? mine\n")
})
