/** The runner port speaks TLS with a pre-shared key, so each side proves that it can read the database. */
import { randomBytes } from "node:crypto"
import type { Socket as NetSocket } from "node:net"
import { connect, createServer, type TLSSocket } from "node:tls"
import * as Socket from "@effect/platform/Socket"
import { SocketServer } from "@effect/platform/SocketServer"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { type Address, JoinFailed, nameOf } from "./address.ts"

/** With this version and cipher there are no certificates, so nothing but the key can end a handshake. */
const protocol = { minVersion: "TLSv1.2", maxVersion: "TLSv1.2", ciphers: "ECDHE-PSK-CHACHA20-POLY1305" } as const

const HANDSHAKE_MS = 3000
const KEEP_ALIVE_MS = 10_000

/** The first runner makes it. */
export const runnerKey: Effect.Effect<Buffer, SqlError, SqlClient> = Effect.flatMap(
  SqlClient,
  (sql) => sql<{ key: string }>`
    INSERT INTO runner_key (key) VALUES (${randomBytes(32).toString("hex")})
    ON CONFLICT (only_row) DO UPDATE SET key = runner_key.key RETURNING key`,
).pipe(Effect.flatMap(([row]) => (row ? Effect.succeed(Buffer.from(row.key, "hex")) : Effect.dieMessage("No key"))))

const owning = <S extends NetSocket>(open: () => S): Effect.Effect<S, never, Scope.Scope> =>
  Effect.acquireRelease(Effect.sync(open), (socket) => Effect.sync(() => socket.destroy()))

export const dial = (key: Buffer, { host, port }: Address): Effect.Effect<TLSSocket, Socket.SocketError, Scope.Scope> =>
  Effect.gen(function* () {
    const pskCallback = () => ({ psk: key, identity: "runner" })
    const socket = yield* owning(() =>
      connect({ ...protocol, host, port, pskCallback, checkServerIdentity: () => undefined }).setNoDelay(true),
    )
    const failed = (cause: unknown) => new Socket.SocketGenericError({ reason: "Open", cause })
    return yield* Effect.async<TLSSocket, Socket.SocketError>((resume) => {
      socket.once("secureConnect", () => resume(Effect.succeed(socket)))
      socket.on("error", (cause) => resume(failed(cause)))
    }).pipe(Effect.timeoutFail({ duration: HANDSHAKE_MS, onTimeout: () => failed(new Error("No answer")) }))
  })

export interface RunnerPort {
  /** With the port that was bound. */
  readonly address: Address
  readonly server: SocketServer["Type"]
}

export const listen = (key: Buffer, wanted: Address): Effect.Effect<RunnerPort, JoinFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const connections = new Set<NetSocket>()
    // A runner that dials before this one serves is turned away, and dials again.
    let accept = (socket: TLSSocket): unknown => socket.destroy()
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }
    const listener = createServer({ ...protocol, ...options, handshakeTimeout: HANDSHAKE_MS, pskCallback: () => key })
      .on("connection", (socket: NetSocket) => connections.add(socket.once("close", () => connections.delete(socket))))
      .on("tlsClientError", (_error, socket) => socket.destroy())
      .on("secureConnection", (socket) => accept(socket.on("error", () => socket.destroy())))
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        listener.close()
        for (const socket of connections) socket.destroy()
      }),
    )
    yield* Effect.async<void, JoinFailed>((resume) => {
      listener.on("error", ({ message }) =>
        resume(
          new JoinFailed({
            message: `Cannot listen for runners on ${nameOf(wanted)}: ${message}. Give --cluster an address of this machine, with a free port.`,
          }),
        ),
      )
      listener.listen(wanted.port, wanted.host, () => resume(Effect.void))
    })
    const bound = listener.address()
    const address = { host: wanted.host, port: typeof bound === "object" && bound !== null ? bound.port : wanted.port }

    const run: SocketServer["Type"]["run"] = <R, E, A>(handle: (socket: Socket.Socket) => Effect.Effect<A, E, R>) =>
      Effect.gen(function* () {
        const fork = yield* FiberSet.makeRuntime<R>()
        accept = (socket) =>
          NodeSocket.fromDuplex(owning(() => socket)).pipe(
            Effect.flatMap(handle),
            Effect.catchAllCause((cause) => Effect.logDebug("A runner's connection ended", cause)),
            fork,
          )
        return yield* Effect.never
      }).pipe(Effect.scoped)
    const server = SocketServer.of({ address: { _tag: "TcpAddress", hostname: address.host, port: address.port }, run })
    return { address, server }
  })
