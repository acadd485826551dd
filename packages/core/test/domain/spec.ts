import { expect } from "@effect/vitest"
import {
  type Ask,
  type DomainEvent,
  type EventOf,
  type Head,
  type HeddleError,
  type KnownEvent,
  runIdFor,
  type ThreadSettings,
} from "@heddle/contracts"
import * as Either from "effect/Either"
import type { Decision, Events } from "../../src/domain/decision.ts"
import { evolve } from "../../src/domain/evolve.ts"
import type { Point, ThreadState } from "../../src/domain/thread.ts"

/** Every spec is about the thread "t". */
export const on = { commandId: "c", threadId: "t" }

export const run = (ordinal: number): string => runIdFor("t", ordinal)

export const event = <Type extends DomainEvent["type"]>(type: Type, data: EventOf<Type>["data"]) => ({ type, data })

export const settings: ThreadSettings = {
  title: null,
  projectId: null,
  modelSelection: { instanceId: "echo" },
  instructions: null,
  mcpServers: [],
  runtimeMode: "approval-required",
  interactionMode: "default",
  worktreePath: null,
  branch: null,
  budgetUsd: null,
}

export const created = (data: Partial<EventOf<"thread.created">["data"]> = {}) =>
  event("thread.created", { settings, rootThreadId: "t", privateFolderOf: "t", forkedFrom: null, base: null, ...data })

export const archived = event("thread.archived", {})

export const queued = (
  ordinal: number,
  inputIntent = "turn_start",
  data: Partial<EventOf<"run.queued">["data"]> = {},
) =>
  event("run.queued", {
    runId: run(ordinal),
    ordinal,
    kind: "turn",
    message: { text: "hello", inputIntent, attachments: [] },
    ...data,
  })

export const started = (ordinal: number, parentRunId = ordinal === 1 ? null : run(ordinal - 1)) =>
  event("run.started", { runId: run(ordinal), parentRunId })

export const ended = (ordinal: number, data: Partial<EventOf<"run.ended">["data"]> = {}) =>
  event("run.ended", {
    runId: run(ordinal),
    outcome: "completed",
    error: null,
    position: "cursor",
    snapshot: null,
    files: [],
    ...data,
  })

export const turn = (ordinal: number, end: Parameters<typeof ended>[1] = {}): Events => [
  queued(ordinal),
  started(ordinal),
  ended(ordinal, end),
]

/** A new thread whose first run is active. */
export const running: Events = [created(), queued(1), started(1)]

export const request = (ordinal: number): string => `${run(1)}:request:${ordinal}`

export const asked = (ordinal: number, ask: Ask = { kind: "command", command: "ls" }) =>
  event("request.opened", { runId: run(1), requestId: request(ordinal), ask })

export const expired = (ordinal: number) => event("request.expired", { runId: run(1), requestId: request(ordinal) })

export const interruptRequested = event("run.interrupt_requested", { runId: run(1) })

export const pointAt = (threadId: string, depth: number, head: Partial<Head> = {}): NonNullable<Point> => ({
  head: { runId: runIdFor(threadId, depth), threadId, depth, rowCount: depth, compactions: 0, filesAt: null, ...head },
  tokenUsage: null,
})

export const forkTransfer = (ordinal: number, sourceRunId: string) =>
  event("transfer.opened", {
    transferId: `t:transfer:${ordinal}`,
    type: "fork",
    sourceThreadId: "source",
    sourceRunId,
    sourceTokenUsage: null,
  })

/** A fork of "source" at its second run, before its first message. */
export const forked: Events = [
  created({ forkedFrom: { type: "run", threadId: "source", runId: "source:run:2" }, base: pointAt("source", 2).head }),
  forkTransfer(1, "source:run:2"),
]

export const recorded = (events: Events, { threadId = "t", after = 0 } = {}): ReadonlyArray<KnownEvent> =>
  events.map((next, index) => ({
    threadId,
    sequence: after + index + 1,
    version: 1,
    at: "2026-01-01T00:00:00.000Z",
    ...next,
  }))

export const stateAfter = (events: Events, threadId = "t"): ThreadState => {
  const thread = recorded(events, { threadId }).reduce<ThreadState | null>(evolve, null)
  if (thread === null) throw new Error("A spec needs at least one event")
  return thread
}

const judge = (history: Events, result: Decision | Events) => {
  const decision: Decision = Either.isEither(result) ? result : Either.right(result)
  return {
    /** Exactly these, in this order, and the thread can take them. */
    gives: (...events: Events): void => {
      expect(Either.merge(decision)).toEqual(events)
      stateAfter([...history, ...events])
    },
    refuses: (_tag: HeddleError["_tag"], field: string): void => {
      expect(Either.merge(decision)).toMatchObject({ _tag, field })
    },
  }
}

export const given = (...history: Events) => ({
  when: (decide: (thread: ThreadState) => Decision | Events) => judge(history, decide(stateAfter(history))),
})

export const givenNoThread = { when: (decide: (thread: null) => Decision) => judge([], decide(null)) }
