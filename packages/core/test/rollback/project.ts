import { execFileSync } from "node:child_process"
import { expect } from "@effect/vitest"
import { checkpointIdFor, type Rollback } from "@heddle/contracts"
import { awaitProjection, type PuppetTurn, type TestThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Limits } from "../../src/workspace/git/limits.ts"
import type { Snapshots } from "../../src/workspace/Snapshots.ts"
import { type Files, readFiles, startWithFiles } from "../engine/folder.ts"
import { untilSettled } from "../snapshots/world.ts"

const IDENTITY = { NAME: "Test", EMAIL: "test@example.invalid" }
const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  ...Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) =>
      Object.entries(IDENTITY).map(([key, value]) => [`GIT_${role}_${key}`, value]),
    ),
  ),
}

export const shellIn = (cwd: string, script: string): string =>
  execFileSync("sh", ["-ec", script], { cwd, env: ENV, encoding: "utf8", stdio: "pipe" }).trimEnd()

export const only = (files: Files, keep: (path: string) => boolean): Files =>
  Object.fromEntries(Object.entries(files).filter(([path]) => keep(path)))

export const filesIn = (folder: string): Files => only(readFiles(folder), (path) => !/^\.git(\/|$)/.test(path))

export const numbered = (changed: Readonly<Record<number, string>> = {}): string =>
  Array.from({ length: 100 }, (_, at) => `${changed[at + 1] ?? at + 1}\n`).join("")

export const shellCall = (command: string) =>
  ({ type: "tool_call", name: "shell", input: { command }, output: null }) as const

/** So that what was written so far is older than whatever begins next. */
export const aMomentLater = Effect.promise(untilSettled)

interface Options {
  /** Without it, the folder is a repository with the files committed on `main`. */
  readonly plain?: boolean
  readonly limits?: Partial<Limits>
  readonly tamper?: (real: Snapshots["Type"]) => Partial<Snapshots["Type"]>
}

/** A thread in a project, on a provider that reports its calls. */
export const startProject = (initial: Files, { plain = false, limits, tamper }: Options = {}) =>
  Effect.gen(function* () {
    let captured = Effect.unsafeMakeLatch()
    let whileDown = () => {}
    const world = yield* startWithFiles(
      (real) => {
        whileDown()
        const capture = (folder: string) => Effect.suspend(() => Effect.zipLeft(real.capture(folder), captured.open))
        return { capture, ...tamper?.(real) }
      },
      { capabilities: { reportsCalls: true }, limits },
    )
    const { heddle, thread } = world
    const sh = (script: string) => shellIn(heddle.folder, script)
    world.write(initial)
    if (!plain) sh("git init -q -b main; git add -A; git commit -qm start --allow-empty")
    yield* aMomentLater

    let calls = 0
    const approval = ({ channel, settings: { threadId } }: PuppetTurn, meanwhile: () => unknown) =>
      Effect.gen(function* () {
        const asking = yield* Effect.fork(channel.ask({ kind: "command", command: "work" }))
        const isPending = ({ status }: { readonly status: string }) => status === "pending"
        const { requests } = yield* awaitProjection(heddle.api, threadId, ({ requests }) => requests.some(isPending))
        meanwhile()
        const requestId = requests.find(isPending).id
        yield* heddle.dispatch({ type: "request.respond", threadId, requestId, decision: "accept" })
        yield* Fiber.join(asking)
      })
    /** The agent runs a command. With `whileAsking`, it asks for leave first, and that happens while it waits. */
    const call = (turn: PuppetTurn, command: string | (() => unknown), whileAsking?: () => unknown) =>
      Effect.gen(function* () {
        const [key, item] = [`call ${++calls}`, shellCall(typeof command === "string" ? command : "work")]
        yield* turn.channel.start(key, item)
        if (whileAsking !== undefined) yield* approval(turn, whileAsking)
        if (typeof command === "string") shellIn(turn.settings.cwd, command)
        else command()
        yield* turn.channel.finish(key, { ...item, output: "" })
      })
    const preview = (toRun: number, options: Pick<Rollback, "resetGit"> = {}) =>
      heddle.api["checkpoint.preview"]({
        threadId: thread.id,
        checkpointId: checkpointIdFor(thread.id, toRun),
        ...options,
      })

    return {
      ...world,
      sh,
      call,
      preview,
      files: () => filesIn(heddle.folder),
      begin: Effect.tap(heddle.begin(thread, "work"), () => aMomentLater),
      end: (turn: PuppetTurn) => Effect.zipRight(turn.complete, thread.idle),
      /** A turn in which the agent runs the command. */
      run: (command: string, on: TestThread = thread) =>
        Effect.gen(function* () {
          const turn = yield* heddle.begin(on, "work")
          yield* call(turn, command)
          return yield* Effect.zipRight(turn.complete, on.idle)
        }),
      /** Waits for a capture that begins from now on, such as the one that follows a call. */
      nextSample: Effect.suspend(() => {
        captured = Effect.unsafeMakeLatch()
        return Effect.zipRight(captured.await, aMomentLater)
      }),
      crash: (meanwhile: () => void) =>
        Effect.suspend(() => {
          whileDown = meanwhile
          return Effect.ensuring(
            heddle.crash,
            Effect.sync(() => (whileDown = () => {})),
          )
        }),
      /** The rollback is refused over exactly these paths, and the preview says the same. Gives the reason. */
      conflicts: (toRun: number, paths: ReadonlyArray<string>) =>
        Effect.gen(function* () {
          const { conflicts, reason } = yield* preview(toRun)
          expect(conflicts).toEqual(paths)
          expect(yield* heddle.refuses(thread.rollback({ toRun }), "RollbackConflict", "force")).toMatchObject({
            paths,
          })
          return reason
        }),
    }
  })

export type Project = Effect.Effect.Success<ReturnType<typeof startProject>>
