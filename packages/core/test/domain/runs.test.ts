import { describe, expect, it } from "@effect/vitest"
import { type ItemBody, tokenUsage } from "@heddle/contracts"
import { evolve } from "../../src/domain/evolve.ts"
import { decideRunEnd, type RunEnd } from "../../src/domain/runs/end.ts"
import { decideProgress, type Progress, type RunBinding } from "../../src/domain/runs/progress.ts"
import type { ThreadState } from "../../src/domain/thread.ts"
import {
  asked,
  created,
  ended,
  event,
  expired,
  forked,
  given,
  interruptRequested,
  pointAt,
  queued,
  recorded,
  request,
  run,
  running,
  started,
  stateAfter,
  turn,
} from "./spec.ts"

const runId = run(1)
const item = (index: number): string => `${runId}:item:${index}`
const reply: ItemBody = { type: "assistant_message", text: "" }
const note: ItemBody = { type: "notice", code: "code", text: "Note" }
const added = (index: number, body: ItemBody, status = "completed") =>
  event("item.added", { runId, itemId: item(index), status, body })
const finished = (index: number, status: string, body: { text?: string }) =>
  event("item.finished", { runId, itemId: item(index), status, body })
const runningFork = [...forked, queued(1), started(1, "source:run:2")]

describe("a run's progress", () => {
  const report = (progress: Progress) => (thread: ThreadState) => decideProgress(thread, runId, progress)
  const attach = (fields: Partial<RunBinding>) =>
    report({
      type: "attach",
      worktreePath: null,
      snapshot: "s",
      providerThread: "p",
      transfer: null,
      notes: [],
      ...fields,
    })
  const baselined = event("run.baselined", { runId, worktreePath: null, snapshot: "s" })
  const attached = (providerThreadId = "p") => event("run.attached", { runId, providerThreadId })
  const resolution = { strategy: "portable_context", reason: "Lost." }
  const transfer = { type: "recovery", from: pointAt("source", 2), resolution }
  const consumed = event("transfer.consumed", { transferId: "t:transfer:1", runId, resolution })
  const finish = report({ type: "finish_item", itemId: item(1), status: "completed", body: { text: "Hi" } })
  const ask = report({ type: "ask", ask: asked(1).data.ask })
  const withdraw = report({ type: "withdraw", requestId: request(1) })

  it("attaches to a new provider thread, with its notes", () => {
    const providerThread = { instanceId: "echo", nativeId: "n", rewinds: false, forkedFromProviderThreadId: null }
    given(...running)
      .when(attach({ providerThread, notes: [note] }))
      .gives(
        baselined,
        event("provider_thread.opened", { providerThreadId: "t:provider:1", ...providerThread }),
        attached("t:provider:1"),
        added(1, note),
      )
  })

  it("consumes the transfer that is pending", () =>
    given(...runningFork)
      .when(attach({ transfer }))
      .gives(baselined, consumed, attached()))

  it("opens a transfer if none is pending", () =>
    given(...running)
      .when(attach({ transfer }))
      .gives(
        baselined,
        event("transfer.opened", {
          transferId: "t:transfer:1",
          type: "recovery",
          sourceThreadId: "source",
          sourceRunId: "source:run:2",
          sourceTokenUsage: null,
        }),
        consumed,
        attached(),
      ))

  it("numbers a turn's items after its message", () =>
    given(...running)
      .when(report({ type: "add_item", status: "running", body: reply }))
      .gives(added(1, reply, "running")))

  it("numbers a compaction's items from zero", () =>
    given(created(), queued(1, "", { kind: "compaction", message: undefined }), started(1))
      .when(report({ type: "add_item", status: "completed", body: note }))
      .gives(added(0, note)))

  it("finishes an item once", () => {
    const open = [...running, added(1, reply, "running")]
    const done = finished(1, "completed", { text: "Hi" })
    given(...open)
      .when(finish)
      .gives(done)
    given(...open, done)
      .when(finish)
      .gives()
  })

  it("never reuses a request's id", () =>
    given(...running, asked(1), expired(1))
      .when(ask)
      .gives(asked(2)))

  it("asks nothing once it is being interrupted", () =>
    given(...running, interruptRequested)
      .when(ask)
      .gives())

  it("withdraws a request once", () => {
    given(...running, asked(1))
      .when(withdraw)
      .gives(expired(1))
    given(...running, asked(1), expired(1))
      .when(withdraw)
      .gives()
  })

  it("records usage", () => {
    const spent = { model: "m", usage: tokenUsage({ input: 1 }), costPicoUsd: "5", estimated: false }
    given(...running)
      .when(report({ type: "usage", report: spent }))
      .gives(event("usage.recorded", { runId, ...spent }))
  })

  it("does not credit an ended run's output to the next", () =>
    given(created(), ...turn(1), queued(2), started(2))
      .when(report({ type: "add_item", status: "completed", body: reply }))
      .gives())
})

describe("a run's end", () => {
  const end =
    (fields: Partial<RunEnd> = {}) =>
    (thread: ThreadState) =>
      decideRunEnd(thread, {
        ended: ended(1).data,
        partialText: () => undefined,
        notes: [],
        startNext: true,
        ...fields,
      })
  const failed = ended(1, { outcome: "failed", error: { _tag: "ProviderExited", message: "Gone." } })
  const errorItem = added(1, { type: "error", tag: "ProviderExited", text: "Gone." })

  it("keeps no cursor of a compaction that did not complete", () => {
    const compaction = queued(1, "turn_start", {
      kind: "compaction",
      message: undefined,
      compaction: { strategy: "auto" },
    })
    given(created(), compaction, started(1))
      .when(end({ ended: ended(1, { outcome: "interrupted" }).data }))
      .gives(ended(1, { outcome: "interrupted", position: null }))
    given(created(), compaction, started(1)).when(end()).gives(ended(1))
  })

  it("closes what was left open, and keeps the text that had streamed", () =>
    given(...running, added(1, reply, "running"), added(2, reply, "running"), asked(1))
      .when(end({ partialText: (itemId) => (itemId === item(1) ? "Half" : undefined), notes: [note] }))
      .gives(
        finished(1, "interrupted", { text: "Half" }),
        finished(2, "interrupted", {}),
        expired(1),
        added(3, note),
        ended(1),
      ))

  it("shows a failure as an item, and starts the next run all the same", () =>
    given(...running, queued(2), queued(3))
      .when(end({ ended: failed.data }))
      .gives(errorItem, failed, started(2)))

  it("starts nothing while shutting down", () =>
    given(...running, queued(2))
      .when(end({ startNext: false }))
      .gives(ended(1)))

  it("fails the transfer that a failed run did not consume", () =>
    given(...runningFork)
      .when(end({ ended: failed.data }))
      .gives(errorItem, event("transfer.failed", { transferId: "t:transfer:1", runId }), failed))

  it("leaves the transfer pending after an interrupt", () => {
    const interrupted = ended(1, { outcome: "interrupted" })
    given(...runningFork)
      .when(end({ ended: interrupted.data }))
      .gives(interrupted)
  })

  it("happens once", () =>
    given(created(), ...turn(1))
      .when(end())
      .gives())
})

describe("a thread's state", () => {
  it("adds costs exactly, past what a number holds", () => {
    const spent = (costPicoUsd: string | null) =>
      event("usage.recorded", { runId, model: null, usage: tokenUsage({ input: 1 }), costPicoUsd, estimated: false })
    const { spend } = stateAfter([...running, spent("9007199254740992"), spent(null), spent("1")])

    expect(spend).toEqual({ usage: tokenUsage({ input: 3 }), picoUsd: "9007199254740993", estimated: false })
  })

  it.each([
    ["begins with another event", [queued(1)], /begins with run.queued/],
    ["is created twice", [created(), created()], /second time/],
    ["has two active runs", [...running, queued(2), started(2)], /cannot start/],
    ["starts a run away from the head", [created(), ...turn(1), queued(2), started(2, null)], /cannot start/],
    ["adds to an ended run", [created(), ...turn(1), added(1, reply)], /not active/],
  ])("refuses a log that %s", (_, events, problem) => expect(() => stateAfter(events)).toThrow(problem))

  it("refuses a gap in the log", () =>
    expect(() => recorded([queued(1)], { after: 2 }).reduce(evolve, stateAfter([created()]))).toThrow(
      /event 3 where 2 belongs/,
    ))
})
