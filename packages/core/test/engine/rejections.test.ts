import { describe, expect, it } from "@effect/vitest"
import type { HeddleError, SourcePoint } from "@heddle/contracts"
import type { TestCommand } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { image, onEcho, startWorld, type World } from "./world.ts"

/** "idle" has two runs and a fork at the first. "busy" has an active run, a queued one and a cancelled one. */
const populated = Effect.gen(function* () {
  const heddle = yield* startWorld()
  const idle = yield* heddle.thread(["alpha", "beta"], { threadId: "idle", ...onEcho })
  yield* (yield* idle.fork({ atRun: 1, id: "fork" })).send("gamma")
  yield* heddle.thread([], { threadId: "empty" })
  yield* heddle.thread([], { threadId: "archived" })
  yield* heddle.dispatch({ type: "thread.archive", threadId: "archived" })
  const busy = yield* heddle.thread([], { threadId: "busy" })
  yield* heddle.begin(busy, "active")
  yield* busy.post("queued")
  const { runId } = yield* busy.post("cancelled")
  yield* heddle.dispatch({ type: "run.interrupt", threadId: "busy", runId })
  return heddle
})

type Call = (heddle: World) => Effect.Effect<unknown, HeddleError>

const command =
  (sent: TestCommand): Call =>
  (heddle) =>
    heddle.dispatch(sent)
const create = (fields: object) => command({ type: "thread.create", threadId: "new", ...onEcho, ...fields })
const update = (fields: object) => command({ type: "thread.update", threadId: "idle", ...fields })
const message = (fields: object) => command({ type: "message.dispatch", threadId: "idle", text: "hi", ...fields })
const fork = (fields: object) =>
  command({ type: "thread.fork", sourceThreadId: "idle", targetThreadId: "new", ...fields })
const forkAt = (sourceThreadId: string, sourcePoint: SourcePoint) => fork({ sourceThreadId, sourcePoint })
const forkAtRun = (threadId: string, runId: string) => forkAt(threadId, { type: "run", runId })
const rollback = (threadId: string, checkpointId: string) =>
  command({ type: "checkpoint.rollback", threadId, checkpointId })

const nobody = { threadId: "nobody" }
const noProvider = { modelSelection: { instanceId: "nothing" } }

const rejections: ReadonlyArray<[what: string, HeddleError["_tag"], field: string, ...calls: ReadonlyArray<Call>]> = [
  [
    "a command on an unknown thread",
    "ThreadNotFound",
    "threadId",
    message(nobody),
    update(nobody),
    rollback("nobody", "nobody:checkpoint:0"),
    command({ type: "request.respond", ...nobody, requestId: "r", decision: "accept" }),
    ...(["compact", "run.interrupt", "thread.archive", "thread.unarchive"] as const).map((type) =>
      command({ type, ...nobody }),
    ),
  ],
  [
    "a read of an unknown thread",
    "ThreadNotFound",
    "threadId",
    ...(["thread.get", "thread.items", "thread.runs", "thread.wait", "events.read", "requests.list"] as const).map(
      (method): Call =>
        ({ api }) =>
          api[method](nobody),
    ),
    ({ api }) => api["checkpoint.preview"]({ ...nobody, checkpointId: "nobody:checkpoint:0" }),
    ({ api }) => Stream.runHead(api["thread.subscribe"](nobody)),
  ],
  ["a fork of an unknown thread", "ThreadNotFound", "sourceThreadId", fork({ sourceThreadId: "nobody" })],
  [
    "an unknown provider",
    "ProviderNotFound",
    "modelSelection.instanceId",
    ...[create, update, message, fork].map((make) => make(noProvider)),
  ],
  ["a taken id", "ThreadExists", "threadId", create({ threadId: "idle" })],
  ["a fork to a taken id", "ThreadExists", "targetThreadId", fork({ targetThreadId: "idle" })],
  [
    "a fork at a run that is unknown, foreign, cancelled, or past the source's base",
    "RunNotFound",
    "sourcePoint.runId",
    forkAtRun("idle", "idle:run:3"),
    forkAtRun("idle", "fork:run:1"),
    forkAtRun("busy", "busy:run:3"),
    forkAtRun("fork", "idle:run:2"),
  ],
  [
    "a fork at a running or queued run",
    "RunNotEnded",
    "sourcePoint.runId",
    forkAtRun("busy", "busy:run:1"),
    forkAtRun("busy", "busy:run:2"),
  ],
  [
    "a fork at an unknown checkpoint",
    "CheckpointNotFound",
    "sourcePoint.checkpointId",
    forkAt("idle", { type: "checkpoint", checkpointId: "idle:checkpoint:3" }),
  ],
  [
    "a checkpoint that is unknown, foreign, or past the thread's base",
    "CheckpointNotFound",
    "checkpointId",
    rollback("idle", "nonsense"),
    rollback("idle", "idle:checkpoint:3"),
    rollback("idle", "empty:checkpoint:0"),
    rollback("idle", "fork:checkpoint:0"),
    rollback("fork", "idle:checkpoint:2"),
    ({ api }) => api["checkpoint.preview"]({ threadId: "idle", checkpointId: "idle:checkpoint:3" }),
  ],
  [
    "a rollback or archiving of a busy thread",
    "ThreadBusy",
    "threadId",
    rollback("busy", "busy:checkpoint:0"),
    command({ type: "thread.archive", threadId: "busy" }),
  ],
  ["an unknown run", "RunNotFound", "runId", command({ type: "run.interrupt", threadId: "busy", runId: "busy:run:4" })],
  [
    "an unknown request",
    "RequestNotFound",
    "requestId",
    command({ type: "request.respond", threadId: "busy", requestId: "r", decision: "accept" }),
  ],
  ["a message to an archived thread", "ThreadArchived", "threadId", message({ threadId: "archived" })],
  ["a compaction of nothing", "NothingToCompact", "threadId", command({ type: "compact", threadId: "empty" })],
  ["a relative folder", "InvalidRequest", "worktreePath", create({ worktreePath: "src" })],
  [
    "a folder that is missing or a file",
    "FolderNotFound",
    "worktreePath",
    (heddle) => create({ worktreePath: `${heddle.folder}/missing` })(heddle),
    (heddle) => update({ worktreePath: `${heddle.data}/owner.pid` })(heddle),
  ],
  ["an empty image", "InvalidRequest", "attachments[0]", message({ attachments: [{ ...image, data: "" }] })],
  [
    "a sequence outside the log",
    "InvalidRequest",
    "atSequence",
    ({ api }) => api["thread.get"]({ threadId: "empty", atSequence: 0 }),
    ({ api }) => api["thread.get"]({ threadId: "empty", atSequence: 2 }),
  ],
  ["a made-up cursor", "InvalidRequest", "cursor", ({ api }) => api["shell.get"]({ cursor: "next" })],
  ["an unknown blob", "BlobNotFound", "id", ({ api }) => api["blob.read"]({ id: "nothing" })],
]

describe("bad input", () => {
  for (const [what, tag, field, ...calls] of rejections) {
    it.scoped(`${what} is ${tag} in ${field}, and writes no event`, () =>
      Effect.gen(function* () {
        const heddle = yield* populated
        for (const call of calls) yield* heddle.refuses(call(heddle), tag, field)
      }),
    )
  }

  it.scoped("an unknown provider's error lists those that exist", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(create(noProvider)(yield* startWorld()))

      expect(error.message).toContain("Choose one of puppet, echo")
    }),
  )
})
