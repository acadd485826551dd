import type { JsonObject } from "@heddle/contracts"
import { type ProviderError, ProviderExited, ProviderFailed } from "@heddle/core"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { Connection } from "./transport.ts"

export const METHOD_NOT_FOUND = -32601

const RpcError = Schema.Struct({
  code: Schema.optionalWith(Schema.Number, { nullable: true }),
  message: Schema.String,
  data: Schema.optionalWith(Schema.Unknown, { nullable: true }),
})
export type RpcError = typeof RpcError.Type

/** The agent answered a request with an error. */
export class Rejected extends Data.TaggedError("Rejected")<RpcError & { readonly method: string }> {}

export type Call = <A, I>(
  method: string,
  params: JsonObject,
  result: Schema.Schema<A, I>,
) => Effect.Effect<A, ProviderError | Rejected>

/** What differs between the agents that speak JSON-RPC. */
export interface Dialect {
  /** The agent's name at the start of a sentence. */
  readonly name: string
  /** The message with which every wait fails once the scope has closed. */
  readonly stopped: string
  /** The fields that every frame carries. */
  readonly envelope?: JsonObject
  readonly nextId: (method: string, params: JsonObject) => string | number
}

/** Heddle's end of a JSON-RPC connection. It pairs answers with requests, and fails every wait when the agent goes. */
export const makePeer = (connection: Connection, { name, stopped, envelope, nextId }: Dialect) => {
  const pending = new Map<unknown, Deferred.Deferred<JsonObject, ProviderError>>()
  let death: ProviderError | null = null

  const send = (frame: JsonObject): Effect.Effect<void> =>
    Effect.suspend(() => (death === null ? connection.send({ ...envelope, ...frame }) : Effect.void))

  const decode = <A, I>(method: string, schema: Schema.Schema<A, I>, value: unknown) =>
    Effect.mapError(Schema.decodeUnknown(schema)(value), (cause) => {
      const message = `${name} answered ${method} in a form that Heddle does not know. Update both.\n${cause.message}`
      return new ProviderFailed({ message })
    })

  /** Sends at once, and gives the wait for the answer. */
  const request = <A, I>(method: string, params: JsonObject, schema: Schema.Schema<A, I>) =>
    Effect.gen(function* () {
      const waiter = yield* Deferred.make<JsonObject, ProviderError>()
      if (death !== null) return Effect.fail(death)
      const id = nextId(method, params)
      pending.set(id, waiter)
      yield* send({ id, method, params })
      return Effect.flatMap(Deferred.await(waiter), ({ result, error }) =>
        error === undefined || error === null
          ? decode(method, schema, result ?? {})
          : Effect.flatMap(decode(method, RpcError, error), (refusal) => new Rejected({ ...refusal, method })),
      )
    })

  const call: Call = (method, params, schema) => Effect.flatten(request(method, params, schema))

  const settle = (answer: JsonObject): Effect.Effect<unknown> => {
    const waiter = pending.get(answer.id)
    pending.delete(answer.id)
    return waiter === undefined ? Effect.void : Deferred.succeed(waiter, answer)
  }

  /** Reads until the scope closes. `receive` gets each request and notification, and ends before the next is read. */
  const serve = (receive: (frame: JsonObject) => Effect.Effect<void>, onDeath?: (error: ProviderError) => void) =>
    Effect.gen(function* () {
      const die = (error: ProviderError) =>
        Effect.sync(() => {
          death ??= error
          for (const waiter of [...pending.values()]) Deferred.unsafeDone(waiter, Exit.fail(death))
          onDeath?.(death)
        })
      yield* Effect.addFinalizer(() => die(new ProviderExited({ message: stopped })))
      yield* connection.frames.pipe(
        Stream.runForEach((frame) => (frame.method === undefined ? settle(frame) : receive(frame))),
        Effect.catchAllDefect((defect) => new ProviderFailed({ message: `${name}'s output broke Heddle: ${defect}` })),
        Effect.catchAll(die),
        Effect.interruptible,
        Effect.forkScoped,
      )
    })

  return { send, request, call, serve, death: () => death, alive: Effect.sync(() => death === null) }
}

export type Peer = ReturnType<typeof makePeer>
