import { decodeOrNone, type JsonObject } from "@heddle/contracts"
import { type ProviderError, ProviderExited, ProviderFailed, ProviderStalled } from "@heddle/core"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Mailbox from "effect/Mailbox"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Connection } from "../transport.ts"
import { UNANSWERED } from "./deadlines.ts"
import { decodeNotification, decodeServerRequest, optional, RequestId, type ThreadMessage } from "./frames.ts"
import { subAgentsOf } from "./items.ts"
import { resetIn } from "./rateLimits.ts"

/** Codex answered with an error. It uses one code for nearly all, so only the message tells them apart. */
export class Rejected extends Data.TaggedError("Rejected")<{ readonly method: string; readonly message: string }> {}

/** For the callers to whom one refusal is like another. */
export const orFailed = <A, R>(
  effect: Effect.Effect<A, ProviderError | Rejected, R>,
): Effect.Effect<A, ProviderError, R> =>
  Effect.mapError(effect, (error) =>
    error._tag === "Rejected"
      ? new ProviderFailed({ message: `Codex refused ${error.method}: ${error.message}` })
      : error,
  )

export interface RpcClient {
  readonly call: <A, I>(
    method: string,
    params: JsonObject,
    result: Schema.Schema<A, I>,
  ) => Effect.Effect<A, ProviderError | Rejected>
  /** Sends a request whose answer does not matter. */
  readonly cast: (method: string, params: JsonObject) => Effect.Effect<void>
  readonly notify: (method: string) => Effect.Effect<void>
  readonly respond: (id: RequestId, result: JsonObject) => Effect.Effect<void>
  /** What a thread and its sub-agents send, in order. After the last message it fails as the process did. */
  readonly listen: (
    threadId: string,
  ) => Effect.Effect<Mailbox.ReadonlyMailbox<ThreadMessage, ProviderError>, never, Scope.Scope>
  readonly alive: Effect.Effect<boolean>
  /** When the limit that the account last reached ends. That news names no thread. */
  readonly resetsAt: () => Date | undefined
}

const decodeResponse = decodeOrNone(
  Schema.Struct({
    id: RequestId,
    result: Schema.Unknown,
    error: optional(Schema.Struct({ code: optional(Schema.Number), message: Schema.String })),
  }),
)
type Response = Option.Option.Value<ReturnType<typeof decodeResponse>>

const METHOD_NOT_FOUND = -32601
const UNCLAIMED_KEPT = 100

export const makeRpcClient = (connection: Connection): Effect.Effect<RpcClient, never, Scope.Scope> =>
  Effect.gen(function* () {
    const pending = new Map<RequestId, Deferred.Deferred<Response, ProviderError>>()
    const inboxes = new Map<string, Mailbox.Mailbox<ThreadMessage, ProviderError>>()
    const counts = new Map<string, number>()
    let unclaimed: ReadonlyArray<ThreadMessage> = []
    let resetsAt: Date | undefined
    let death: ProviderError | null = null

    /** Counted by method, so that an id does not depend on how one thread's calls fall among another's. */
    const nextId = (method: string, { threadId }: JsonObject): string => {
      const name = typeof threadId === "string" ? `${method} ${threadId}` : method
      const count = (counts.get(name) ?? 0) + 1
      counts.set(name, count)
      return `${name} ${count}`
    }

    const deliver = (message: ThreadMessage): boolean => {
      const inbox = inboxes.get(message.params.threadId)
      if (inbox === undefined) return false
      // Here and not in the session, which may be some messages behind.
      const offered = inbox.unsafeOffer(message)
      for (const { threadId } of subAgentsOf(message)) {
        if (inboxes.has(threadId)) continue
        inboxes.set(threadId, inbox)
        const early = unclaimed.filter(({ params }) => params.threadId === threadId)
        unclaimed = unclaimed.filter(({ params }) => params.threadId !== threadId)
        for (const notification of early) deliver(notification)
      }
      return offered
    }

    /** A sub-agent may start its turn before the call that spawned it has named it. */
    const deliverOrKeep = (message: ThreadMessage): void => {
      if (!deliver(message)) unclaimed = [...unclaimed, message].slice(-UNCLAIMED_KEPT)
    }

    const receive = (frame: JsonObject): Effect.Effect<void> => {
      if (frame.method === undefined) {
        const response = Option.getOrUndefined(decodeResponse(frame))
        const waiter = response && pending.get(response.id)
        if (waiter) Deferred.unsafeDone(waiter, Exit.succeed(response))
      } else if (frame.id === undefined) {
        resetsAt = resetIn(frame) ?? resetsAt
        Option.map(decodeNotification(frame), deliverOrKeep)
      } else if (!Option.exists(decodeServerRequest(frame), deliver)) {
        const error = { code: METHOD_NOT_FOUND, message: `Heddle cannot answer this ${frame.method}` }
        return connection.send({ id: frame.id, error })
      }
      return Effect.void
    }

    const die = (error: ProviderError): Effect.Effect<void> =>
      Effect.sync(() => {
        death ??= error
        for (const waiter of [...pending.values()]) Deferred.unsafeDone(waiter, Exit.fail(death))
        for (const inbox of inboxes.values()) inbox.unsafeDone(Exit.fail(death))
      })

    yield* Effect.addFinalizer(() =>
      die(new ProviderExited({ message: "Codex was stopped. Send the message again to start a new process." })),
    )
    yield* Stream.runForEach(connection.frames, receive).pipe(
      Effect.catchAll(die),
      Effect.interruptible,
      Effect.forkScoped,
    )

    const exchange = (method: string, params: JsonObject): Effect.Effect<Response, ProviderError> =>
      Effect.flatMap(Deferred.make<Response, ProviderError>(), (waiter) => {
        if (death !== null) return Effect.fail(death)
        const id = nextId(method, params)
        pending.set(id, waiter)
        return connection
          .send({ id, method, params })
          .pipe(Effect.zipRight(Deferred.await(waiter)), Effect.ensuring(Effect.sync(() => pending.delete(id))))
      })

    const send = (frame: () => JsonObject): Effect.Effect<void> =>
      Effect.suspend(() => (death === null ? connection.send(frame()) : Effect.void))

    return {
      call: (method, params, schema) =>
        Effect.gen(function* () {
          const { result, error } = yield* exchange(method, params)
          if (error?.code === UNANSWERED) {
            return yield* new ProviderStalled({ message: `${error.message}. Send the message again.` })
          }
          if (error !== undefined) return yield* new Rejected({ method, message: error.message })
          return yield* Effect.mapError(
            Schema.decodeUnknown(schema)(result),
            (cause) =>
              new ProviderFailed({
                message: `Codex answered ${method} in a form that Heddle does not know. Update both.\n${cause.message}`,
              }),
          )
        }),
      cast: (method, params) => send(() => ({ id: nextId(method, params), method, params })),
      notify: (method) => send(() => ({ method })),
      respond: (id, result) => send(() => ({ id, result })),
      listen: (threadId) =>
        Effect.acquireRelease(
          Effect.tap(Mailbox.make<ThreadMessage, ProviderError>(), (inbox) => {
            inboxes.set(threadId, inbox)
            if (death !== null) inbox.unsafeDone(Exit.fail(death))
          }),
          (inbox) =>
            Effect.sync(() => {
              for (const [id, candidate] of inboxes) if (candidate === inbox) inboxes.delete(id)
            }),
        ),
      alive: Effect.sync(() => death === null),
      resetsAt: () => resetsAt,
    }
  })
