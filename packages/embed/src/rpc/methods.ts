import * as RpcSchema from "@effect/rpc/RpcSchema"
import { type HeddleRpc, HeddleRpcs, type MethodName } from "@heddle/contracts"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

/** A method of the contract, as far as code that treats them all alike needs to know it. */
export interface Method {
  readonly name: MethodName
  readonly streams: boolean
  readonly input: Schema.Schema<unknown>
  /** Its value, or for a stream one frame. */
  readonly output: Schema.Schema<unknown>
  /** The engine's answer is already in the form that is sent. */
  readonly verbatim: boolean
  /** Turns its value, or one frame, into the form that is sent. */
  readonly encode: (output: unknown) => unknown
}

/** These give stored rows, which were checked on their way in. Encoding them would take longer than reading them. */
const storedViews: ReadonlySet<MethodName> = new Set([
  "thread.get",
  "thread.items",
  "thread.runs",
  "thread.export",
  "events.read",
])

const describe = (rpc: HeddleRpc): Method => {
  const stream = Option.getOrUndefined(RpcSchema.getStreamSchemas(rpc.successSchema.ast))
  const output = Schema.make<unknown>((stream?.success ?? rpc.successSchema).ast)
  const verbatim = storedViews.has(rpc._tag)
  return {
    name: rpc._tag,
    streams: stream !== undefined,
    input: Schema.make(rpc.payloadSchema.ast),
    output,
    verbatim,
    // Schema compiles an encoder at its first use and keeps it, so later calls only look it up.
    encode: (value) => (verbatim ? value : Schema.encodeSync(output)(value)),
  }
}

export const methods: ReadonlyMap<string, Method> = new Map(
  Array.from(HeddleRpcs.requests, ([name, rpc]) => [name, describe(rpc)]),
)

export const isStream = (name: string): boolean => methods.get(name)?.streams === true
