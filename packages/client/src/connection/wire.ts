import { HeddleError, InternalError } from "@heddle/contracts"
import * as Cause from "effect/Cause"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

export type Payload = Readonly<Record<string, unknown>>

/** The messages of @effect/rpc's JSON protocol that a client sends. */
export type ClientMessage =
  | {
      readonly _tag: "Request"
      readonly id: string
      readonly tag: string
      readonly payload: Payload
      readonly headers: readonly []
    }
  | { readonly _tag: "Ack" | "Interrupt"; readonly requestId: string }
  | { readonly _tag: "Ping" }

/** Suspended, so that a program which meets no error does not compile the decoders of all of them. */
const Failure = Schema.suspend(() => HeddleError)

const ServerMessage = Schema.Union(
  Schema.TaggedStruct("Pong", {}),
  Schema.TaggedStruct("Chunk", { requestId: Schema.String, values: Schema.Array(Schema.Unknown) }),
  Schema.TaggedStruct("Exit", {
    requestId: Schema.String,
    exit: Schema.Exit({ success: Schema.Unknown, failure: Failure, defect: Schema.Defect }),
  }),
  Schema.TaggedStruct("Defect", { defect: Schema.Unknown }),
)
export type ServerMessage = typeof ServerMessage.Type

export const parseMessage = Schema.decodeUnknownOption(Schema.parseJson(ServerMessage))

const unexplained = () => new InternalError({ message: "The server gave up without saying why. See its log." })

export const errorOfCause = (cause: Cause.Cause<HeddleError>): HeddleError =>
  Option.getOrElse(Cause.failureOption(cause), unexplained)

export const errorOfDefect = (defect: unknown): HeddleError =>
  Option.getOrElse(Schema.decodeUnknownOption(HeddleError)(defect), unexplained)
