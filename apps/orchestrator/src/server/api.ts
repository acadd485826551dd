import type { HeddleApi } from "@heddle/contracts"
import type { Gateway } from "@heddle/embed/rpc"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { measuredGateway } from "../telemetry/measured.ts"
import type { Access } from "./access.ts"
import { mayUpgrade } from "./handshake.ts"
import { answerHttp } from "./http.ts"
import type { Listener } from "./listener.ts"
import { makeRoom } from "./room.ts"
import { answerWebSocket } from "./websocket.ts"

/** Time for the calls under way to finish. Those that only wait are then told that the server is going. */
const callGrace = "500 millis"

/** After this, clients that do not read or do not hang up are cut off. */
const connectionGrace = "2 seconds"

const shutDown = (listener: Listener, gateway: Gateway): Effect.Effect<void> =>
  Effect.gen(function* () {
    yield* Effect.logInfo("Shutting down")
    yield* gateway.close
    yield* Effect.forkScoped(Effect.delay(gateway.abort, callGrace))
    yield* Effect.timeoutOption(listener.drain, connectionGrace)
  }).pipe(Effect.scoped)

/** Serves an engine over HTTP and WebSocket until the scope closes, and then shuts down gracefully. */
export const exposeApi = (options: {
  readonly api: HeddleApi
  readonly listener: Listener
  readonly access: Access
  readonly identity: string
  readonly explorer?: string | undefined
  readonly openRequestBytes?: number | undefined
}): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { api, listener, access, identity, explorer } = options
    const room = makeRoom(options.openRequestBytes)
    const gateway = yield* measuredGateway(api)
    // A finalizer cannot be interrupted, and timeouts need that, so the work has a fiber of its own.
    yield* Effect.addFinalizer(() =>
      shutDown(listener, gateway).pipe(Effect.interruptible, Effect.forkDaemon, Effect.flatMap(Fiber.join)),
    )
    yield* listener.open({
      request: (request, response) =>
        answerHttp(
          { refusal: listener.refusalOf(request.socket), access, gateway, room, identity, explorer },
          request,
          response,
        ),
      mayUpgrade: (request) => mayUpgrade(access, request),
      upgrade: (request, socket, head) =>
        answerWebSocket({ refusal: listener.refusalOf(request.socket), access, gateway, room }, request, socket, head),
    })
  })
