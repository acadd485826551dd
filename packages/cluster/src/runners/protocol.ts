import * as ClusterSchema from "@effect/cluster/ClusterSchema"
import * as Entity from "@effect/cluster/Entity"
import * as Rpc from "@effect/rpc/Rpc"
import {
  Command,
  HeddleError,
  MergePreview,
  Receipt,
  RollbackPreview,
  ShellRow,
  ThreadContext,
  ThreadDiff,
  ThreadFrame,
} from "@heddle/contracts"
import * as Schema from "effect/Schema"

/** The runner no longer has the thread, or the subscription. The caller asks again. */
export class Moved extends Schema.TaggedError<Moved>()("Moved", {}) {}

const Count = Schema.NonNegativeInt
const error = Schema.Union(Moved, HeddleError)
const name = Schema.optional(Schema.String)

export const Pull = Schema.Struct({
  subscription: Schema.String,
  /** Counts from 0, so that a pull which was sent twice, or whose answer was lost, is noticed. */
  turn: Count,
  /** Where to begin, for turn 0. */
  from: Schema.Struct({ afterSequence: Schema.optional(Count), epoch: name, changes: Schema.optional(Schema.Boolean) }),
})
export type Pull = typeof Pull.Type

/**
 * A thread, by its id. No message is stored: a command's receipt already makes it safe to send again. None is a
 * stream either, since a stream whose reader has died would keep the entity from closing.
 */
export const ThreadEntity = Entity.make("Thread", [
  /** Answers once the runner has adopted the thread, and keeps it from being closed as idle. */
  Rpc.make("wake", { error }),
  /** Answers at once. */
  Rpc.make("ping"),
  Rpc.make("dispatch", { payload: Command, success: Receipt, error }),
  /** Adds the turns that were made outside Heddle, before a fork or a merge reads the thread elsewhere. */
  Rpc.make("joinOutside", { error }),
  /** The same before a read, which leaves a turn that is under way. */
  Rpc.make("joinFinished", { error }),
  /** Null if the thread is still busy. */
  Rpc.make("wait", { payload: { timeoutMs: Count }, success: Schema.NullOr(ShellRow), error }),
  /** The next frames, which may be none. */
  Rpc.make("pull", { payload: Pull, success: Schema.Array(ThreadFrame), error }),
  Rpc.make("unsubscribe", { payload: { subscription: Schema.String } }),
  Rpc.make("liveText", {
    payload: { itemIds: Schema.Array(Schema.String) },
    success: Schema.Array(Schema.NullOr(Schema.String)),
    error,
  }),
  Rpc.make("context", { success: ThreadContext, error }),
  Rpc.make("diff", { payload: { from: name, to: name }, success: ThreadDiff, error }),
  Rpc.make("previewMerge", { success: MergePreview, error }),
  Rpc.make("preview", {
    payload: {
      checkpointId: Schema.String,
      restoreFiles: Schema.optional(Schema.Boolean),
      resetGit: Schema.optional(Schema.Boolean),
    },
    success: RollbackPreview,
    error,
  }),
]).annotateRpcs(ClusterSchema.ClientTracingEnabled, false)
