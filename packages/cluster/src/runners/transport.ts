import type { TLSSocket } from "node:tls"
import * as Runners from "@effect/cluster/Runners"
import { isSocketError, Socket } from "@effect/platform/Socket"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as RpcClient from "@effect/rpc/RpcClient"
import { RpcClientError } from "@effect/rpc/RpcClientError"
import { RpcSerialization } from "@effect/rpc/RpcSerialization"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { type Address, nameOf } from "./address.ts"
import { dial } from "./tls.ts"

/**
 * JSON, a message to a line. The library's own form of this breaks a character that two packets share, and takes
 * quadratic time over a long message. Its MessagePack changes half a surrogate pair, in which a delta may end.
 */
export const jsonLines: RpcSerialization["Type"] = RpcSerialization.of({
  contentType: "application/ndjson",
  includesFraming: true,
  unsafeMake: () => {
    const decoder = new TextDecoder()
    let begun = ""
    return {
      decode: (packet) => {
        const lines = (typeof packet === "string" ? packet : decoder.decode(packet, { stream: true })).split("\n")
        lines[0] = begun + lines[0]
        begun = lines.pop() ?? ""
        return lines.map((line): unknown => JSON.parse(line))
      },
      encode: (message) => `${JSON.stringify(message)}\n`,
    }
  },
})

/** The library takes a write to a runner that has just died for a defect, and would fail the call and not send it on. */
export const protocolOver = (socket: Socket): Effect.Effect<RpcClient.Protocol["Type"], never, Scope.Scope> =>
  RpcClient.makeProtocolSocket({ retrySchedule: Schedule.spaced("250 millis") }).pipe(
    Effect.map((protocol) =>
      RpcClient.Protocol.of({
        ...protocol,
        send: (request) =>
          Effect.catchAllDefect(protocol.send(request), (cause) =>
            isSocketError(cause)
              ? new RpcClientError({ reason: "Protocol", message: "The write failed", cause })
              : Effect.die(cause),
          ),
      }),
    ),
    Effect.provideService(Socket, socket),
    Effect.provideService(RpcSerialization, jsonLines),
  )

/** The library's way to other runners, over connections that end when their runner leaves the cluster. */
export const runnersLayer = (key: Buffer) => {
  const connections = new Map<TLSSocket, string>()

  const open = (address: Address) =>
    Effect.tap(dial(key, address), (socket) => {
      connections.set(
        socket.once("close", () => connections.delete(socket)),
        nameOf(address),
      )
    })
  const protocol = Layer.succeed(Runners.RpcClientProtocol, (address) =>
    Effect.flatMap(NodeSocket.fromDuplex(open(address)), protocolOver),
  )

  /** Otherwise the calls to a runner that is paused, or cut off, would wait for a ping to time out. */
  const hangUp = (address: Address) =>
    Effect.sync(() => {
      for (const [socket, name] of connections) if (name === nameOf(address)) socket.destroy()
    })
  const hangingUp = Effect.map(Runners.Runners, (runners) =>
    Runners.Runners.of({
      ...runners,
      onRunnerUnavailable: (address) => Effect.zipRight(hangUp(address), runners.onRunnerUnavailable(address)),
    }),
  )
  return Layer.effect(Runners.Runners, hangingUp).pipe(Layer.provide(Runners.layerRpc), Layer.provide(protocol))
}
