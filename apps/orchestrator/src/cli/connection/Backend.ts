import type { HeddleApi } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Failure } from "../errors.ts"

/** `--data` and `--config`, as they were given. */
export interface Location {
  readonly data: string | undefined
  readonly config: string | undefined
}

export interface Connection {
  readonly api: HeddleApi
  /** True through a server, where other clients may be at work and runs outlive the command. */
  readonly shared: boolean
}

/** How commands reach the threads. */
export class Backend extends Context.Tag("heddle/cli/Backend")<
  Backend,
  { readonly connect: (location: Location) => Effect.Effect<Connection, Failure, Scope.Scope> }
>() {}

export const connect = (location: Location) => Effect.flatMap(Backend, (backend) => backend.connect(location))
