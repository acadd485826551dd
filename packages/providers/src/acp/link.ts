import type { RequestPermissionOutcome } from "@agentclientprotocol/sdk/unstable"
import { decodeOrNone, type JsonObject } from "@heddle/contracts"
import { type ProviderError, ProviderExited, ProviderFailed } from "@heddle/core"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Transport } from "../transport.ts"
import { decodeUpdate, Form, PermissionRequest, RpcError, UPDATE_KINDS, type Update } from "./frames.ts"
import type { FormOutcome } from "./questions.ts"

/** The agent answered with an error. */
export class Rejected extends Data.TaggedError("Rejected")<RpcError> {}

export type Answer = (outcome: RequestPermissionOutcome) => Effect.Effect<void>

/** Each call ends before the next frame is read. */
export interface Listener {
  readonly sessionId: string
  readonly update: (update: Update) => Effect.Effect<void>
  readonly unreadable: (kind: string) => Effect.Effect<void>
  readonly permission: (request: PermissionRequest, answer: Answer) => Effect.Effect<void>
  readonly form: (form: Form, answer: (outcome: FormOutcome) => Effect.Effect<void>) => Effect.Effect<void>
}

/** One agent process. With no listener its updates are dropped, as the history that it replays must be. */
export interface Link {
  /** Sends at once, and gives the wait for the answer. */
  readonly request: <A, I>(
    method: string,
    params: JsonObject,
    result: Schema.Schema<A, I>,
  ) => Effect.Effect<Effect.Effect<A, ProviderError | Rejected>>
  readonly call: <A, I>(
    method: string,
    params: JsonObject,
    result: Schema.Schema<A, I>,
  ) => Effect.Effect<A, ProviderError | Rejected>
  readonly notify: (method: string, params: JsonObject) => Effect.Effect<void>
  readonly listen: (listener: Listener) => Effect.Effect<void, never, Scope.Scope>
  /** The slash commands that it has advertised, or null if it has not yet. */
  readonly commands: () => ReadonlyArray<string> | null
  readonly alive: Effect.Effect<boolean>
}

const METHOD_NOT_FOUND = { code: -32601, message: "Method not found" }
const INVALID_PARAMS = { code: -32602, message: "Invalid params" }

const isNotification = Schema.is(
  Schema.Struct({ sessionId: Schema.String, update: Schema.Struct({ sessionUpdate: Schema.String }) }),
)
const decodePermission = decodeOrNone(PermissionRequest)
const decodeForm = decodeOrNone(Form)

const resultOf = <A, I>(method: string, { result, error }: JsonObject, schema: Schema.Schema<A, I>) => {
  const decode = <B, J>(form: Schema.Schema<B, J>, value: unknown) =>
    Effect.mapError(Schema.decodeUnknown(form)(value), (cause) => {
      const message = `The agent answered ${method} in a form that Heddle does not know. Update both.\n${cause.message}`
      return new ProviderFailed({ message })
    })
  return error === undefined || error === null
    ? decode(schema, result ?? {})
    : Effect.flatMap(decode(RpcError, error), (refusal) => new Rejected(refusal))
}

export const connect = (transport: Transport): Effect.Effect<Link, ProviderError, Scope.Scope> =>
  Effect.gen(function* () {
    const connection = yield* transport.connect
    const pending = new Map<unknown, Deferred.Deferred<JsonObject, ProviderError>>()
    let death: ProviderError | null = null
    let lastId = 0
    let listener: Listener | null = null
    let commands: ReadonlyArray<string> | null = null

    const send = (frame: JsonObject): Effect.Effect<void> => connection.send({ jsonrpc: "2.0", ...frame })

    const onUpdate = (params: unknown): Effect.Effect<void> => {
      if (!isNotification(params)) return listener?.unreadable("session/update") ?? Effect.void
      const kind = params.update.sessionUpdate
      if (!UPDATE_KINDS.has(kind)) return Effect.void
      const update = Option.getOrNull(decodeUpdate(params.update))
      if (update?.sessionUpdate === "available_commands_update") {
        commands = update.availableCommands.map(({ name }) => name)
        return Effect.void
      }
      if (listener?.sessionId !== params.sessionId) return Effect.void
      return update === null ? listener.unreadable(kind) : listener.update(update)
    }

    const onForm = (id: unknown, form: Form | null): Effect.Effect<void> => {
      if (form === null) return send({ id, error: INVALID_PARAMS })
      const answer = (result: FormOutcome) => send({ id, result })
      return listener?.form(form, answer) ?? answer({ action: "cancel" })
    }

    const onRequest = ({ id, method, params }: JsonObject): Effect.Effect<void> => {
      if (method === "elicitation/create") return onForm(id, Option.getOrNull(decodeForm(params)))
      if (method !== "session/request_permission") return send({ id, error: METHOD_NOT_FOUND })
      const request = Option.getOrNull(decodePermission(params))
      if (request === null) return send({ id, error: INVALID_PARAMS })
      const answer: Answer = (outcome) => send({ id, result: { outcome } })
      return listener?.permission(request, answer) ?? answer({ outcome: "cancelled" })
    }

    const receive = (frame: JsonObject): Effect.Effect<unknown> => {
      if (frame.method === "session/update") return onUpdate(frame.params)
      if (frame.method !== undefined) return frame.id === undefined ? Effect.void : onRequest(frame)
      const waiter = pending.get(frame.id)
      pending.delete(frame.id)
      return waiter === undefined ? Effect.void : Deferred.succeed(waiter, frame)
    }

    const die = (error: ProviderError): Effect.Effect<void> => {
      death ??= error
      return Effect.forEach([...pending.values()], Deferred.fail(death), { discard: true })
    }

    yield* Effect.addFinalizer(() => die(new ProviderExited({ message: "The agent was stopped." })))
    yield* Stream.runForEach(connection.frames, receive).pipe(
      Effect.catchAllDefect((defect) => new ProviderFailed({ message: `The agent's output broke Heddle: ${defect}` })),
      Effect.catchAll(die),
      Effect.interruptible,
      Effect.forkScoped,
    )

    const request: Link["request"] = (method, params, schema) =>
      Effect.gen(function* () {
        const waiter = yield* Deferred.make<JsonObject, ProviderError>()
        if (death !== null) return Effect.fail(death)
        lastId += 1
        pending.set(lastId, waiter)
        yield* send({ id: lastId, method, params })
        return Effect.flatMap(Deferred.await(waiter), (response) => resultOf(method, response, schema))
      })

    return {
      request,
      call: (method, params, schema) => Effect.flatten(request(method, params, schema)),
      notify: (method, params) => send({ method, params }),
      listen: (next) =>
        Effect.acquireRelease(
          Effect.sync(() => {
            listener = next
          }),
          () =>
            Effect.sync(() => {
              listener = null
            }),
        ),
      commands: () => commands,
      alive: Effect.sync(() => death === null),
    }
  })
