import { isDeepStrictEqual } from "node:util"
import { expect } from "@effect/vitest"
import { checkpointIdFor, type Rollback } from "@heddle/contracts"
import { testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { type Files, startWithFiles } from "../engine/folder.ts"
import { commitAll, displaced, filesIn, IGNORED_PATHS, isIgnored, only, PATHS, put } from "./edits.ts"

interface Point {
  readonly id: string
  readonly parent: Point | null
  /** The folder when the run ended. Null for the start. */
  readonly files: Files | null
}

interface Player {
  readonly id: string
  readonly folder: string
  readonly points: Array<Point>
  /** Where the head was before each rollback. */
  readonly left: Array<Point>
  head: Point
  runs: number
  /** False from a rollback of the conversation alone until the next one with files. */
  inStep: boolean
}

export type Move =
  | "agentEdits"
  | "personEdits"
  | "rollBack"
  | "forceBack"
  | "rollBackConversation"
  | "undo"
  | "forkShared"
  | "forkIsolated"
  | "restart"

const pathTo = (point: Point | null): Array<Point> => (point === null ? [] : [...pathTo(point.parent), point])

const playerAt = (id: string, folder: string, head: Point): Player => ({
  id,
  folder,
  head,
  points: pathTo(head),
  left: [],
  runs: 0,
  inStep: true,
})

/**
 * Random moves on real folders, judged by reading the folders alone. Every write has its own content.
 *
 * 1. A person's bytes leave a folder only if an agent's run replaced those very bytes, or a forced
 *    rollback saved them and `files.restore` brings them back.
 * 2. Undoing a run or a plain rollback at once puts back every path that it wrote.
 * 3. A refused rollback moves neither the files nor the conversation.
 * 4. A move changes no folder but its own thread's.
 */
export const startGame = (choose: (bound: number) => number, options: { readonly repository: boolean }) =>
  Effect.gen(function* () {
    const { heddle, thread, write } = yield* startWithFiles()
    write({ ".gitignore": "*.log\n", "a.txt": "person a", "src/x.ts": "person x" })
    if (options.repository) commitAll(heddle.folder)

    const start: Point = { id: checkpointIdFor(thread.id, 0), parent: null, files: null }
    const players = [playerAt(thread.id, heddle.folder, start)]
    const replacedByAgent = new Set<Files[string] | undefined>()
    const story: Array<string> = []
    const seen = new Set<"refused" | "moved files" | "brought back" | "undone">()
    const pick = <A>(values: ReadonlyArray<A>): A => values[choose(values.length)] ?? expect.unreachable()

    const edit = (author: "person" | "agent", folder: string, paths: ReadonlyArray<string>) => {
      for (let count = 1 + choose(2); count > 0; count--) {
        const path = pick(paths)
        const content = choose(5) === 0 ? null : `${author} ${story.length}\r\n`
        story.push(`  ${author} ${content === null ? "removes" : "writes"} ${path}`)
        put(folder, path, content)
      }
    }

    const moveHead = (player: Player, to: Point, how: Pick<Rollback, "force" | "restoreFiles">) =>
      Effect.gen(function* () {
        story.push(`  to ${to.id} ${JSON.stringify(how)}`)
        yield* heddle.dispatch({ type: "checkpoint.rollback", threadId: player.id, checkpointId: to.id, ...how })
        player.head = to
        player.inStep = how.restoreFiles !== false
      })

    const expectBroughtBack = (player: Player, lost: Files) =>
      Effect.gen(function* () {
        const threadId = player.id
        const newest = Effect.suspend(() => heddle.api["files.saved"]({ threadId, limit: 1 }))
        const restoreNewest = (force: boolean) =>
          Effect.flatMap(newest, ({ saved }) =>
            heddle.dispatch({ type: "files.restore", threadId, savedId: saved[0]?.id ?? 0, force }),
          )
        const before = filesIn(player.folder)
        story.push(`  restores ${Object.keys(lost).join(", ")}`)
        yield* restoreNewest(false)
        expect(filesIn(player.folder)).toMatchObject(lost)
        seen.add("brought back")
        if (choose(2) === 0 && displaced(before, filesIn(player.folder)).length === 0) return
        story.push("  undoes the restore")
        // An ignored file is never removed without force, not even one that has just been brought back.
        yield* restoreNewest(Object.keys(lost).some(isIgnored))
        expect(filesIn(player.folder)).toEqual(before)
      })

    /** Tells whether it was accepted. */
    const rollBack = (player: Player, to: Point, force: boolean) =>
      Effect.gen(function* () {
        const from = player.head
        const projection = testThread(heddle, player.id).get
        const [before, conversation] = [filesIn(player.folder), yield* projection]
        const refusal = yield* moveHead(player, to, { force }).pipe(
          Effect.as(null),
          Effect.catchTags({ RollbackConflict: Effect.succeed, FilesNotRestorable: Effect.succeed }),
        )
        const after = filesIn(player.folder)
        if (refusal !== null) {
          story.push(`  refused: ${refusal.message}`)
          seen.add("refused")
          expect([after, yield* projection]).toEqual([before, conversation])
          return false
        }
        player.left.push(from)
        if (!isDeepStrictEqual(after, before)) seen.add("moved files")
        // Only force removes an ignored file, where a file must take the place of its folder.
        const isSpared = (path: string) => isIgnored(path) && !(force && path.startsWith("src/") && "src" in after)
        expect(only(after, isSpared)).toEqual(only(before, isSpared))

        const lost = displaced(before, after).filter((path) => !replacedByAgent.has(before[path]))
        if (!force) expect(lost).toEqual([])
        if (lost.length > 0) {
          yield* expectBroughtBack(
            player,
            only(before, (path) => lost.includes(path)),
          )
        }
        return true
      })

    /** The undo also redoes changes that someone had already put back, so it may rightly be refused, or write more. */
    const rollBackAndPerhapsUndo = (player: Player, to: Point) =>
      Effect.gen(function* () {
        const { head: from, inStep, folder } = player
        const before = filesIn(folder)
        if (!(yield* rollBack(player, to, false)) || !inStep || choose(2) === 0) return
        const between = filesIn(folder)
        if (!(yield* rollBack(player, from, false))) return
        const written = (path: string) => between[path] !== before[path]
        expect(only(filesIn(folder), written)).toEqual(only(before, written))
        seen.add("undone")
      })

    const agentEdits = (player: Player) =>
      Effect.gen(function* () {
        const { head: parent, inStep } = player
        const before = filesIn(player.folder)
        const own = testThread(heddle, player.id)
        const turn = yield* heddle.begin(own, "edit")
        expect(turn.settings.cwd).toBe(player.folder)
        // No snapshot holds an ignored file, so an agent that removes one with its folder has destroyed it.
        edit("agent", player.folder, "src/trace.log" in before ? PATHS.filter((path) => path !== "src") : PATHS)
        yield* Effect.zipRight(turn.complete, own.idle)

        const files = filesIn(player.folder)
        for (const path of displaced(before, files)) replacedByAgent.add(before[path])
        player.runs += 1
        player.head = { id: checkpointIdFor(player.id, player.runs), parent, files }
        player.points.push(player.head)
        if (!inStep || choose(5) > 0) return
        yield* moveHead(player, parent, {})
        expect(filesIn(player.folder)).toEqual(before)
      })

    const fork = (source: Player, workspace: "shared" | "isolated") =>
      Effect.gen(function* () {
        const [id, at] = [`fork-${players.length}`, pick(source.points)]
        story.push(`  ${id} at ${at.id}`)
        const sourcePoint = { type: "checkpoint", checkpointId: at.id } as const
        const before = filesIn(source.folder)
        const names = { sourceThreadId: source.id, targetThreadId: id }
        yield* heddle.dispatch({ type: "thread.fork", ...names, sourcePoint, workspace })
        const folder = (yield* testThread(heddle, id).get).thread.worktreePath
        expect(filesIn(source.folder)).toEqual(before)
        expect(folder === source.folder).toBe(workspace === "shared")
        if (workspace === "isolated" && at.files !== null) {
          expect(filesIn(folder)).toEqual(only(at.files, (path) => !isIgnored(path)))
        }
        players.push({ ...playerAt(id, folder, at), inStep: workspace === "isolated" })
      })

    const elsewhere = ({ points, head }: Player): Point =>
      points.length === 1 ? head : pick(points.filter((point) => point !== head))

    const leavingFiles = (player: Player, move: Effect.Effect<unknown, unknown>) =>
      Effect.gen(function* () {
        const before = filesIn(player.folder)
        yield* move
        expect(filesIn(player.folder)).toEqual(before)
      })

    const moves: Record<Move, (player: Player) => Effect.Effect<unknown, unknown>> = {
      agentEdits,
      personEdits: ({ folder }) =>
        Effect.sync(() => edit("person", folder, [...PATHS, ...IGNORED_PATHS, `note-${story.length}.md`])),
      rollBack: (player) => rollBackAndPerhapsUndo(player, elsewhere(player)),
      forceBack: (player) => rollBack(player, elsewhere(player), true),
      rollBackConversation: (player) => {
        player.left.push(player.head)
        return leavingFiles(player, moveHead(player, elsewhere(player), { restoreFiles: false }))
      },
      undo: (player) => rollBack(player, player.left.pop() ?? elsewhere(player), choose(2) === 0),
      forkShared: (player) => fork(player, "shared"),
      forkIsolated: (player) => fork(player, "isolated"),
      restart: (player) => leavingFiles(player, choose(2) === 0 ? heddle.restart : heddle.crash),
    }

    const play = (move: Move) =>
      Effect.gen(function* () {
        // The first and the newest thread are favoured, so that some histories grow long.
        const player = pick([players[0], players.at(-1), pick(players)])
        const others = [...new Set(players.map(({ folder }) => folder))].filter((folder) => folder !== player.folder)
        const before = others.map(filesIn)
        story.push(`${player.id}: ${move}`)
        yield* moves[move](player)
        expect(others.map(filesIn)).toEqual(before)
      })

    return { play, story, seen }
  })
