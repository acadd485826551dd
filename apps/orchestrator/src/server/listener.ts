import { once } from "node:events"
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http"
import type { AddressInfo, Socket } from "node:net"
import type { Duplex } from "node:stream"
import { DEFAULT_CAPACITY, type LimitReached } from "@heddle/contracts"
import * as Data from "effect/Data"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { codeOf, reasonOf } from "../config/files.ts"
import { limitConnections } from "./connections.ts"

export class ListenFailed extends Data.TaggedError("ListenFailed")<{ readonly message: string }> {}

/** What answers. Each effect is interrupted when its client goes away. */
export interface Handlers {
  readonly request: (request: IncomingMessage, response: ServerResponse) => Effect.Effect<void>
  /** An upgrade that this turns down goes to `request`, as if it had not been asked for. */
  readonly mayUpgrade: (request: IncomingMessage) => boolean
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => Effect.Effect<void>
}

export interface Listener {
  readonly address: AddressInfo
  readonly connectionCount: () => number
  /** The refusal for a connection that is one too many. */
  readonly refusalOf: (socket: Socket) => LimitReached | undefined
  /** Starts answering, beginning with the requests that came early. */
  readonly open: (handlers: Handlers) => Effect.Effect<void>
  /** Takes no more connections, and waits for the open ones to end. If interrupted, it cuts them off. */
  readonly drain: Effect.Effect<void>
}

const adviceOn = (error: unknown): string => {
  switch (codeOf(error)) {
    case "EADDRINUSE":
      return "the port is already in use, perhaps by another Heddle. Choose another with --port, or a free one with --port 0."
    case "EACCES":
      return "this user may not use that port. Choose one above 1023 with --port."
    case "EADDRNOTAVAIL":
    case "ENOTFOUND":
    case "EAI_AGAIN":
      return "that is not an address of this machine. Check --host."
    default:
      return reasonOf(error)
  }
}

const bind = (server: Server, host: string, port: number): Effect.Effect<AddressInfo, ListenFailed> =>
  Effect.tryPromise({
    try: async () => {
      // Node takes an empty host, such as an unset shell variable, to mean every interface.
      if (host === "") throw new Error("the host is empty. Check --host.")
      await once(server.listen({ host, port }), "listening")
      const address = server.address()
      if (address === null || typeof address === "string") throw new Error("it is not a TCP address.")
      return address
    },
    catch: (error) => new ListenFailed({ message: `Cannot listen on ${host}:${port}: ${adviceOn(error)}` }),
  })

/**
 * Hands a connection back to the HTTP parser without its Upgrade header. Refusals then have one path,
 * and clients that offer HTTP/2 this way on every request, as Java's does, are served.
 */
const replayAsHttp = (server: Server, request: IncomingMessage, socket: Duplex, head: Buffer) => {
  const fields = Object.entries(request.headers).flatMap(([name, value]) =>
    name === "upgrade" ? [] : [`${name}: ${value}\r\n`],
  )
  const start = `${request.method} ${request.url} HTTP/${request.httpVersion}\r\n${fields.join("")}\r\n`
  socket.unshift(Buffer.concat([Buffer.from(start, "latin1"), head]))
  server.emit("connection", socket)
}

export const listen = (
  host: string,
  port: number,
  connections = DEFAULT_CAPACITY.connections,
): Effect.Effect<Listener, ListenFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const ready = yield* Deferred.make<Handlers>()
    const fork = yield* FiberSet.makeRuntime<never, void, never>()
    let opened: Handlers | undefined
    const answer = (client: ServerResponse | Duplex, use: (handlers: Handlers) => Effect.Effect<void>) => {
      const fiber = fork(opened === undefined ? Effect.flatMap(Deferred.await(ready), use) : use(opened))
      const interrupt = () => fiber.unsafeInterruptAsFork(FiberId.none)
      client.once("close", interrupt)
      fiber.addObserver(() => client.off("close", interrupt))
    }

    // TCP keep-alive finds the subscribers that vanished without closing.
    const server = createServer({ keepAlive: true, keepAliveInitialDelay: 30_000 })
    const refusalOf = limitConnections(server, connections)
    const sockets = new Set<Socket>()
    server.on("connection", (socket) => {
      if (sockets.has(socket)) return
      sockets.add(socket)
      // An upgraded socket has no error listener of Node's. "close" follows, and says all that matters.
      socket.on("error", () => {}).once("close", () => sockets.delete(socket))
    })
    server.on("request", (request, response) => {
      response.once("close", () => server.listening || server.closeIdleConnections())
      answer(response, (handlers) => handlers.request(request, response))
    })
    server.on("upgrade", (request, socket, head) =>
      answer(socket, (handlers) =>
        handlers.mayUpgrade(request)
          ? handlers.upgrade(request, socket, head)
          : Effect.sync(() => replayAsHttp(server, request, socket, head)),
      ),
    )

    const cutOff = Effect.sync(() => {
      server.close()
      for (const socket of sockets) socket.destroy()
    })
    const address = yield* Effect.acquireRelease(bind(server, host, port), () => cutOff)
    server.on("error", (error) => fork(Effect.logError("Could not accept a connection", error)))

    return {
      address,
      refusalOf,
      connectionCount: () => sockets.size,
      open: (handlers) =>
        Effect.suspend(() => {
          opened = handlers
          return Effect.asVoid(Deferred.succeed(ready, handlers))
        }),
      drain: Effect.async((resume) => {
        server.close(() => resume(Effect.void))
        // Clients open spare connections ahead of need, and Node does not count those as idle.
        for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy()
        return cutOff
      }),
    }
  })
