import type { JsonObject } from "@heddle/contracts"
import type { ProviderError } from "@heddle/core"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"

/**
 * All that a driver does outside its own memory: processes, SDK calls, files and real timers. Replay
 * tests put a recording in its place, so what crosses it is plain JSON, and holds no key.
 */
export interface Transport {
  /** Starts one agent process or helper. Closing the scope ends it and everything that it started. */
  readonly connect: Effect.Effect<Connection, ProviderError, Scope.Scope>
}

export interface Connection {
  /** Never fails: a dead process shows on `frames`. */
  readonly send: (frame: JsonObject) => Effect.Effect<void>
  /** For one reader. It fails when the process has gone, and never ends otherwise. */
  readonly frames: Stream.Stream<JsonObject, ProviderError>
}
