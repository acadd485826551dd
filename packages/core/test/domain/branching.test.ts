import { describe, it } from "@effect/vitest"
import { type ForkThread, type Rollback, tokenUsage } from "@heddle/contracts"
import { type Copy, decideFork } from "../../src/domain/commands/fork.ts"
import { decideRollback } from "../../src/domain/commands/rollback.ts"
import type { Point, ThreadState } from "../../src/domain/thread.ts"
import {
  archived,
  created,
  event,
  forked,
  forkTransfer,
  given,
  givenNoThread,
  on,
  pointAt,
  queued,
  run,
  running,
  settings,
  stateAfter,
  turn,
} from "./spec.ts"

describe("thread.fork", () => {
  const inherited = { ...settings, title: "Plan", instructions: "Be brief" }
  const family = { rootThreadId: "root", privateFolderOf: "root" }
  const source = stateAfter([created({ settings: inherited, ...family })], "source")
  const fork =
    (point: Point, fields: Partial<ForkThread> = {}, copy: Copy | null = null) =>
    (thread: ThreadState | null) =>
      decideFork(
        thread,
        { type: "thread.fork", commandId: "c", sourceThreadId: "source", targetThreadId: "t", ...fields },
        source,
        point,
        copy,
      )

  it("points at a run, inherits settings and family, and leaves a transfer pending", () => {
    const point = { ...pointAt("source", 2), tokenUsage: tokenUsage({ input: 7 }) }
    givenNoThread.when(fork(point)).gives(
      created({
        settings: { ...inherited, title: "Plan (fork)" },
        ...family,
        forkedFrom: { type: "run", threadId: "source", runId: "source:run:2" },
        base: point.head,
      }),
      event("transfer.opened", { ...forkTransfer(1, "source:run:2").data, sourceTokenUsage: point.tokenUsage }),
    )
  })

  it("takes its own title and model, and has nothing to transfer at the start", () => {
    const own = { title: "Try", modelSelection: { instanceId: "other" } }
    givenNoThread
      .when(fork(null, own))
      .gives(
        created({ settings: { ...inherited, ...own }, ...family, forkedFrom: { type: "start", threadId: "source" } }),
      )
  })

  it("refuses a taken id", () => given(created()).when(fork(null)).refuses("ThreadExists", "targetThreadId"))

  it("with a copy of the folder works there, on its branch", () => {
    const copy = { worktreePath: "/copy", copyOf: [null] }
    givenNoThread.when(fork(null, {}, { ...copy, branch: "heddle/t" })).gives(
      created({
        settings: { ...inherited, title: "Plan (fork)", worktreePath: "/copy", branch: "heddle/t" },
        rootThreadId: "root",
        forkedFrom: { type: "start", threadId: "source" },
        isolation: { threadId: "t", ...copy },
      }),
    )
  })
})

describe("checkpoint.rollback", () => {
  const checkpointId = "source:checkpoint:1"
  const rollBack =
    (target: Point, fields: Partial<Rollback> = {}) =>
    (thread: ThreadState) =>
      decideRollback(thread, { type: "checkpoint.rollback", ...on, checkpointId, ...fields }, target)
  const headMoved = (from: string, to: Point) => event("head.moved", { from, to: to?.head ?? null, checkpointId })
  const filesMoved = event("files.moved", { to: null })
  const first = pointAt("t", 1)
  const talked = [created(), ...turn(1), ...turn(2)]
  const edited = [created(), ...turn(1), ...turn(2, { files: [{ path: "a", kind: "added" }] })]

  it("moves only the head over runs that changed no file", () =>
    given(...talked)
      .when(rollBack(first))
      .gives(headMoved(run(2), first)))

  it("moves the files with the head", () =>
    given(...edited)
      .when(rollBack(first))
      .gives(filesMoved, headMoved(run(2), first)))

  it("assumes that a run whose files are unknown changed some", () =>
    given(created(), ...turn(1, { files: null }))
      .when(rollBack(null))
      .gives(filesMoved, headMoved(run(1), null)))

  it("leaves the files when told to", () =>
    given(...edited)
      .when(rollBack(first, { restoreFiles: false }))
      .gives(headMoved(run(2), first)))

  it("lets the files catch up with a head that moved alone", () =>
    given(...edited, headMoved(run(2), first))
      .when(rollBack(first))
      .gives(filesMoved))

  it("is undone by moving forward again", () =>
    given(...talked, headMoved(run(2), first))
      .when(rollBack(pointAt("t", 2)))
      .gives(headMoved(run(1), pointAt("t", 2))))

  it("does nothing at the head, and keeps a pending transfer", () =>
    given(...forked)
      .when(rollBack(pointAt("source", 2)))
      .gives())

  it.each(["t:scope", "source:scope"])("replaces the pending transfer that it outdates, in scope %s", (scopeId) =>
    given(...forked)
      .when(rollBack(pointAt("source", 1), { scopeId }))
      .gives(
        headMoved("source:run:2", pointAt("source", 1)),
        event("transfer.superseded", { transferId: "t:transfer:1" }),
        forkTransfer(2, "source:run:1"),
      ),
  )

  it("leaves nothing to transfer at the empty conversation", () =>
    given(...forked)
      .when(rollBack(null))
      .gives(headMoved("source:run:2", null), event("transfer.superseded", { transferId: "t:transfer:1" })))

  it("refuses another scope", () =>
    given(...talked)
      .when(rollBack(first, { scopeId: "other:scope" }))
      .refuses("CheckpointNotFound", "scopeId"))

  it("refuses while a run is active or queued", () => {
    for (const history of [running, [created(), queued(1)]]) {
      given(...history)
        .when(rollBack(null))
        .refuses("ThreadBusy", "threadId")
    }
  })

  it("refuses an archived thread", () =>
    given(...talked, archived)
      .when(rollBack(first))
      .refuses("ThreadArchived", "threadId"))
})
