import { HistoryUnavailable, nextUuid, type ProviderError, type Removal, type SessionOrigin } from "@heddle/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Transport } from "../transport.ts"
import type { History, Launch } from "./frames.ts"
import { connect, type Link, unexpected } from "./link.ts"

/** A resume names its message as a rewind does, since the file may go on past it or hold other branches. */
export const historyFor = (origin: SessionOrigin): Effect.Effect<History> =>
  origin.way === "new"
    ? Effect.map(nextUuid, (sessionId) => ({ type: "new", sessionId }))
    : Effect.succeed({
        type: origin.way === "fork" ? "fork" : "resume",
        sessionId: origin.cursor.nativeId,
        at: origin.cursor.position,
      })

/** Starts a process, and waits until it has loaded the history. */
export const openHistory = (
  transport: Transport,
  history: History,
  launch: Launch,
): Effect.Effect<
  { link: Link; sessionId: string; window: number | undefined },
  ProviderError | HistoryUnavailable,
  Scope.Scope
> =>
  Effect.gen(function* () {
    const link = yield* connect(transport)
    yield* link.send({ type: "open", history, launch })
    const reply = yield* link.next
    if (reply.type === "opened") return { link, sessionId: reply.sessionId, window: reply.window }
    if (reply.type !== "history_unavailable") return yield* unexpected(reply)
    return yield* new HistoryUnavailable({
      message: `Claude Code cannot open session ${history.sessionId}: ${reply.reason}`,
    })
  })

export const removeSessions = (
  transport: Transport,
  sessionIds: ReadonlyArray<string>,
): Effect.Effect<ReadonlyMap<string, Removal>, ProviderError> =>
  Effect.gen(function* () {
    const link = yield* connect(transport)
    const removals = new Map<string, Removal>()
    for (const sessionId of sessionIds) {
      yield* link.send({ type: "remove", sessionId })
      const reply = yield* link.next
      if (reply.type !== "removed") return yield* unexpected(reply)
      removals.set(sessionId, reply.removal)
    }
    return removals
  }).pipe(Effect.scoped)

const NOWHERE = { position: null }

/** The position, if the history up to it is on disk and holds nothing that no run shows, and the tokens that the context has there. */
export const confirmed = (
  link: Link,
  position: string | null,
): Effect.Effect<{ readonly position: string | null; readonly used?: number | undefined }> =>
  Effect.gen(function* () {
    if (position === null || (yield* link.strayed)) return NOWHERE
    yield* link.send({ type: "confirm", uuid: position })
    const reply = yield* link.next
    return reply.type === "confirmed" && reply.stored ? { position, used: reply.used } : NOWHERE
  }).pipe(Effect.orElseSucceed(() => NOWHERE))
