/** Turns that a person made in the agent's own program, as with `claude --resume`, join their thread as runs. */

import { isDeepStrictEqual } from "node:util"
import { type ItemBody, StorageFailed } from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import type { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { readRecentSessions } from "../../store/views/outside.ts"
import { readThread } from "../../store/views/threads.ts"
import type { Draft } from "../../thread/draft.ts"
import { Owners } from "../../thread/Owners.ts"
import type { Occupancy } from "../../workspace/Occupancy.ts"
import type { Snapshots } from "../../workspace/Snapshots.ts"
import { selectionOn } from "../import/placement.ts"
import { openRun, validTime } from "../import/run.ts"
import { makeLedger } from "../import/usage.ts"
import { Registry } from "../Registry.ts"
import { Sessions } from "../runs/Sessions.ts"
import { concealer } from "../runs/secrets.ts"
import { filesOf } from "./files.ts"
import { type FoundTurn, findOutsideTurns } from "./find.ts"

export type JoinServices = Database | Owners | Occupancy | Registry | Sessions | Settings | Snapshots

const isoTime = (time: number): string => new Date(time).toISOString()

const noticesOf = ({ followsHead, problems }: FoundTurn): ReadonlyArray<ItemBody> => {
  const apart = followsHead ? "" : " What the agent held before it may differ from what this thread shows."
  const unread = ["Part of the agent's session could not be read.", ...new Set(problems)].slice(0, 10).join("\n")
  return [
    { type: "notice", code: "outside_turn", text: `This was done outside Heddle, in the agent's own program.${apart}` },
    ...(problems.length === 0 ? [] : [{ type: "notice", code: "import_problems", text: unread } as const]),
  ]
}

const record = (draft: Draft, thread: ThreadState, turns: ReadonlyArray<FoundTurn>) =>
  Effect.gen(function* () {
    // A session that is still open holds the conversation as it was.
    yield* (yield* Sessions).close(thread.id)
    const files = yield* filesOf(thread, turns)
    const conceal = yield* concealer
    const now = isoTime(yield* Clock.currentTimeMillis)
    const { modelSelection: chosen } = thread.settings
    const select = (modelSelection: typeof chosen): void => {
      if (isDeepStrictEqual(modelSelection, draft.thread().settings.modelSelection)) return
      draft.take(now, { type: "settings", settings: { modelSelection } })
    }

    for (const [at, turn] of turns.entries()) {
      const { instance_id: instanceId, driver, id: providerThread } = turn.session
      // A run is found by the instance that it ran on.
      select(instanceId === chosen.instanceId ? chosen : selectionOn({ instanceId, driver }, null))
      const timeOf = (time: string | null) => validTime(time) ?? isoTime(turn.from)
      const run = openRun({ draft, timeOf, price: turn.price, conceal, ledger: makeLedger(new Map()) }, turn.start)
      for (const part of turn.parts) {
        if (part.type === "item") run.item(part)
        else run.usage(part)
        yield* draft.saveIfFull
      }
      const captured = "type" in files ? { notices: [files] } : { notices: [], files: files[at] }
      const notices = [...noticesOf(turn), ...captured.notices]
      run.end(
        { ...turn.end, at: isoTime(turn.to) },
        { ...captured, notices, digest: "", providerThread, joinedAt: now },
      )
    }
    select(chosen)
    yield* draft.publish
    return draft.thread()
  }).pipe(
    Effect.catchTag(
      "ImportFailed",
      ({ message }) => new StorageFailed({ message: `A turn made outside Heddle cannot be stored. ${message}` }),
    ),
  )

const canJoin = ({ active, restore, deleted }: ThreadState): boolean => active === null && restore === null && !deleted

/** Gives the thread with the turns that it lacked. The caller holds its lock. */
export const withOutsideTurns = (thread: ThreadState): Effect.Effect<ThreadState, StorageFailed, JoinServices> =>
  canJoin(thread)
    ? Effect.flatMap(findOutsideTurns(thread), (turns) =>
        turns.length === 0
          ? Effect.succeed(thread)
          : Effect.flatMap(Owners, ({ withDraft }) =>
              withDraft(thread.id, thread, {}, (draft) => record(draft, thread, turns)),
            ),
      )
    : Effect.succeed(thread)

/** The same under the thread's lock, for a thread that need not exist. */
export const joinOutsideTurns = (threadId: string): Effect.Effect<void, StorageFailed, JoinServices> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const join = Effect.flatMap(read(readThread(threadId)), (thread) =>
      thread ? withOutsideTurns(thread) : Effect.void,
    )
    yield* (yield* Owners).lock(threadId)(join)
  })

/** The thread, if it is at rest and has a session that a person could have gone on in. */
export const openToOutsideTurns = (
  threadId: string,
): Effect.Effect<ThreadState | null, StorageFailed, Database | Registry> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const { some } = yield* Registry
    if (!some(({ outside }) => outside !== undefined)) return null
    const thread = yield* read(readThread(threadId))
    if (thread === null || !canJoin(thread)) return null
    const used = new Set((yield* read(readRecentSessions(threadId))).map((session) => session.instance_id))
    return some(({ instanceId, outside }) => outside !== undefined && used.has(instanceId)) ? thread : null
  })

/**
 * Whether somebody who only reads the thread should have its outside turns joined first. It takes no lock, so a read
 * waits for no command when there is nothing new. A turn under way is left, since each read would cut a piece off it.
 */
export const lacksFinishedTurns = (
  threadId: string,
): Effect.Effect<boolean, StorageFailed, Database | Registry | Settings> =>
  Effect.gen(function* () {
    const thread = yield* openToOutsideTurns(threadId)
    const last = thread === null ? undefined : (yield* findOutsideTurns(thread)).at(-1)
    return last !== undefined && last.end.outcome !== "interrupted"
  })
