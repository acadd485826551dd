import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { all, both, itemsOf, type TestScenario, typesOf } from "./shared.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

export const turns: ReadonlyArray<TestScenario> = [
  {
    name: "items",
    title: "reasoning, commands, edits, plans and images become items, and a rollback takes the edit back",
    agents: all,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread([], { runtimeMode: "full-access" })
        const afterPrompt = (prompt: string) =>
          Effect.flatMap(thread.send(prompt), ({ id }) => Effect.map(thread.get, (now) => itemsOf(now, id).slice(1)))

        expect(yield* afterPrompt("!think pondering")).toMatchObject([
          { type: "reasoning", text: "pondering" },
          { type: "assistant_message" },
        ])
        expect(yield* afterPrompt("!shell echo hello")).toMatchObject([
          { type: "tool_call", status: "completed", output: expect.stringContaining("hello") },
          { text: "done" },
        ])
        expect(yield* afterPrompt("!steps read write")).toMatchObject([
          { type: "plan", steps: [{ text: "read" }, { text: "write" }] },
          { text: "done" },
        ])

        yield* thread.send("look", { attachments: [{ name: "pixel.png", mimeType: "image/png", data: PIXEL }] })
        heddle.whenLive((requests) => expect(requests.at(-1).imageCount).toBe(1))

        expect(yield* afterPrompt("!write notes.txt hello")).toMatchObject([
          {
            type: "file_change",
            status: "completed",
            changes: [{ path: "notes.txt", kind: "added", diff: expect.stringContaining("+hello") }],
          },
          { text: "done" },
        ])
        const notes = join(heddle.folder, "notes.txt")
        heddle.whenLive(() => expect(readFileSync(notes, "utf8")).toBe("hello\n"))
        yield* thread.rollback({ toRun: 4 })
        heddle.whenLive(() => expect(existsSync(notes)).toBe(false))
      }),
  },
  {
    name: "approvals",
    title: "an accepted command runs, and a declined one does not",
    agents: all,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        const decide = (ordinal: number, file: string, decision: "accept" | "decline") =>
          Effect.gen(function* () {
            const { runId } = yield* thread.post(`!shell touch ${file}`)
            yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal, status: "waiting" })
            const waiting = yield* thread.get
            expect(waiting.thread.status).toBe("waiting")
            expect(waiting.requests.at(-1)).toMatchObject({
              runId,
              kind: "command",
              status: "pending",
              command: expect.stringContaining(`touch ${file}`),
            })
            yield* thread.respond(decision)
            return itemsOf(yield* Effect.tap(thread.idle, heddle.afterTurn), runId)[1]
          })

        expect(yield* decide(1, "yes.txt", "accept")).toMatchObject({ type: "tool_call", status: "completed" })
        expect(yield* decide(2, "no.txt", "decline")).toMatchObject({ type: "tool_call", status: "declined" })
        const { requests, checkpoints } = yield* thread.get
        expect(requests).toMatchObject([
          { status: "resolved", response: { decision: "accept" } },
          { status: "resolved", response: { decision: "decline" } },
        ])
        expect(yield* thread.statuses).toEqual(["completed", "completed"])
        heddle.whenLive(() =>
          expect(checkpoints.map(({ files }) => files)).toEqual([[], [{ path: "yes.txt", kind: "added" }], []]),
        )
      }),
  },
  {
    name: "question",
    title: "a question's answer reaches the model",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread()
        yield* thread.post("!ask tea coffee")
        yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" })
        expect((yield* thread.get).requests).toMatchObject([
          {
            kind: "question",
            questions: [{ question: "Which one?", options: [{ label: "tea" }, { label: "coffee" }] }],
          },
        ])

        yield* thread.respond(["coffee"])
        expect((yield* thread.idle).runs).toMatchObject([{ status: "completed" }])
        heddle.whenLive((requests) => expect(requests.at(-1).history.messages.at(-1).text).toContain("coffee"))
      }),
  },
  {
    name: "plan-mode",
    title: "plan mode changes no file, and the thread can leave it",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["!write early.txt no"], {
          runtimeMode: "full-access",
          interactionMode: "plan",
        })
        const proposal = yield* thread.send("!plan do it")
        expect(itemsOf(yield* thread.get, proposal.id)).toContainEqual(
          expect.objectContaining({ type: "plan", text: expect.stringContaining("do it") }),
        )

        yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, interactionMode: "default" })
        const edit = yield* thread.send("!write late.txt yes")
        const projection = yield* thread.get
        expect(typesOf(projection, edit.id)).toContain("file_change")
        expect(projection.providerThreads).toHaveLength(1)
        heddle.whenLive(() =>
          expect(projection.checkpoints.flatMap(({ files }) => files)).toEqual([{ path: "late.txt", kind: "added" }]),
        )
      }),
  },
  {
    name: "interrupt-tool-call",
    title: "an interrupt during a tool call ends the run, and the thread goes on natively",
    agents: all,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha"], { runtimeMode: "full-access" })
        const { runId } = yield* thread.post("!shell tail -f /dev/null")
        yield* heddle.steps({ type: "await_item", threadId: thread.id, itemType: "tool_call" })
        // A request that is recorded before the interrupt must be answered before it, or it would be cancelled.
        yield* heddle.steps({ type: "advance_clock", ms: 0 })
        yield* thread.interrupt

        const projection = yield* thread.idle
        expect(projection.runs[1]).toMatchObject({
          status: "interrupted",
          error: null,
          checkpointId: expect.any(String),
        })
        expect(itemsOf(projection, runId)[1]).toMatchObject({ type: "tool_call", status: "interrupted" })
        expect((yield* thread.send("beta")).status).toBe("completed")
        expect((yield* thread.get).contextTransfers).toEqual([])
      }),
  },
  {
    name: "idle-session",
    title: "an idle provider process is closed, and reopened on demand",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha"])
        expect(heddle.openConnections()).toBe(1)
        yield* heddle.untilDisconnected

        expect((yield* thread.send("beta")).status).toBe("completed")
        expect(yield* thread.get).toMatchObject({ providerThreads: [{ forkedFrom: null }], contextTransfers: [] })
      }),
  },
]
