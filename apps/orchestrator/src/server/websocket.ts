import type { IncomingMessage } from "node:http"
import type { Duplex } from "node:stream"
import { type Gateway, openRpcSession } from "@heddle/embed/rpc"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { WebSocket } from "ws"
import { countRefusal } from "../telemetry/measured.ts"
import { handshakes, judge, refuse } from "./handshake.ts"
import type { HttpOptions } from "./http.ts"
import { forSocket } from "./respond.ts"
import type { Room } from "./room.ts"

const goingAway = 1001

/** Serves one WebSocket. It runs until it is interrupted, which the listener does when the socket closes. */
const converse = (gateway: Gateway, room: Room, request: IncomingMessage, socket: Duplex, head: Buffer) =>
  Effect.gen(function* () {
    const webSocket = yield* Effect.async<WebSocket>((resume) =>
      handshakes.handleUpgrade(request, socket, head, (opened) => {
        // Its first messages wait until the session is open.
        opened.pause()
        // The library has already closed the connection, with a code that tells the client why.
        opened.on("error", () => {})
        resume(Effect.succeed(opened))
      }),
    )
    // A client that does not read is not listened to either, or its answers would pile up here.
    socket.on("drain", () => webSocket.resume())
    const send = (text: string) => {
      // What one commit brings to several calls and streams leaves in one write.
      if (socket.writableCorked === 0) {
        socket.cork()
        process.nextTick(() => socket.uncork())
      }
      webSocket.send(forSocket(text), { binary: false })
      if (socket.writableNeedDrain) webSocket.pause()
    }
    const admit = (bytes: number) =>
      Effect.acquireRelease(Effect.sync(room), ({ release }) => Effect.sync(release)).pipe(
        Effect.flatMap((claim) => claim.raise(bytes) ?? Effect.void),
      )
    const session = yield* openRpcSession(gateway, send, admit)
    webSocket.on("message", (data) => Buffer.isBuffer(data) && session.receive(data)).resume()

    yield* Effect.zipRight(gateway.closed, session.idle)
    webSocket.close(goingAway, "The server is shutting down")
    return yield* Effect.never
  }).pipe(Effect.scoped)

export const answerWebSocket = (
  { access, gateway, room, refusal }: Omit<HttpOptions, "identity">,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): Effect.Effect<void> =>
  Either.match(judge(access, request), {
    onLeft: (error) => Effect.zipRight(countRefusal(error), refuse(error, request, socket, head)),
    onRight: () =>
      refusal === undefined
        ? converse(gateway, room, request, socket, head)
        : Effect.zipRight(countRefusal(refusal), refuse(refusal, request, socket, head)),
  })
