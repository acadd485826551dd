import { on, once } from "node:events"
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import * as Socket from "@effect/platform/Socket"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as RpcClient from "@effect/rpc/RpcClient"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import { type HeddleApi, HeddleRpcs } from "@heddle/contracts"
import { engineLayer, Heddle } from "@heddle/core"
import { echoProvider } from "@heddle/providers/echo"
import * as Console from "effect/Console"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { onTestFinished, vi } from "vitest"
import { type ClientOptions, WebSocket } from "ws"
import { makeAccess } from "../../src/server/access.ts"
import { exposeApi } from "../../src/server/api.ts"
import { listen } from "../../src/server/listener.ts"
import { withJsonLogs } from "../../src/server/logging.ts"
import { type ServeOptions, serve } from "../../src/server/serve.ts"
import { scratchFolder } from "../config/scratch.ts"

export const token = "made-up-token"
export const bearer = { authorization: `Bearer ${token}` }

export const createThread = (threadId: string) =>
  ({ type: "thread.create", commandId: "create", threadId, modelSelection: { instanceId: "echo" } }) as const

export const sendMessage = (threadId: string, message: string) =>
  ({ type: "message.dispatch", commandId: "send", threadId, text: message }) as const

export interface Call {
  readonly method?: string
  readonly headers?: OutgoingHttpHeaders
  readonly body?: string | Uint8Array
}

/** `node:http` rather than `fetch`, which will not send a Host header of the caller's choice. */
const httpClient = (url: string) => {
  const open = (path: string, { method = "POST", headers = bearer, body }: Call = {}) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(`${url}${path}`, { method, headers, agent: false }, resolve).on("error", reject)
      onTestFinished(() => void sent.destroy())
      sent.end(body)
    })
  const send = async (path: string, call?: Call) => {
    const response = await open(path, call)
    const body = await text(response)
    return { status: response.statusCode, headers: response.headers, body: body && JSON.parse(body) }
  }
  return {
    open,
    send,
    call: (method: string, input: unknown) => send(`/api/${method}`, { body: JSON.stringify(input) }),
    subscribe: (method: string, input: unknown) => open(`/api/${method}`, { body: JSON.stringify(input) }),
  }
}

/** The server-sent events of a response. */
export async function* eventsOf(response: IncomingMessage) {
  let event = "message"
  // A test that has seen enough hangs up, which is no error.
  for await (const line of createInterface({ input: response }).on("error", () => {})) {
    if (line.startsWith("event: ")) event = line.slice("event: ".length)
    if (line.startsWith("data: ")) yield { event, data: JSON.parse(line.slice("data: ".length)) }
  }
}

/** Runs a server until the test ends, and gives a client once it has printed its URL. */
const launch = async <E>(server: Effect.Effect<never, E>) => {
  const logs: Array<string> = []
  const printed = Effect.runSync(Deferred.make<string>())
  const fiber = Effect.runFork(
    Console.consoleWith((real) =>
      Console.withConsole(server, {
        ...real,
        log: (line) => Deferred.succeed(printed, line),
        unsafe: { ...real.unsafe, error: (line) => logs.push(line) },
      }),
    ),
  )
  const stop = () => Effect.runPromise(Effect.asVoid(Fiber.interrupt(fiber)))
  onTestFinished(stop)
  const line = await Effect.runPromise(Effect.raceFirst(Deferred.await(printed), Fiber.join(fiber)))
  const url = line.slice(line.indexOf("http://"))
  return { url, port: Number(new URL(url).port), logs, stop, ...httpClient(url) }
}

export const setTokenVariable = (value: string | undefined) => {
  vi.stubEnv("HEDDLE_TOKEN", value)
  onTestFinished(() => void vi.unstubAllEnvs())
}

/** The real server with the real engine and `echo`. */
export const startServer = async (options: Partial<ServeOptions> & { readonly tokenVariable?: string } = {}) => {
  const { data = scratchFolder(), tokenVariable = token } = options
  setTokenVariable(tokenVariable)
  const config = { providers: {}, ...options.config }
  return { data, ...(await launch(serve({ host: "127.0.0.1", port: 0, ...options, data, config }))) }
}

/** The same, with some methods replaced to do what the engine does not do on request: break, hang or flood. */
export const startServerWith = (replace: (engine: HeddleApi) => Partial<HeddleApi>) => {
  const data = scratchFolder()
  const host = "127.0.0.1"
  return launch(
    Effect.gen(function* () {
      const listener = yield* listen(host, 0)
      const engine = Context.get(yield* Layer.build(engineLayer({ data, providers: [echoProvider] })), Heddle)
      const access = makeAccess({ token, host, address: host, allowed: undefined })
      yield* exposeApi({ api: { ...engine, ...replace(engine) }, listener, access, identity: "test" })
      yield* Console.log(`http://${host}:${listener.address.port}`)
      return yield* Effect.never
    }).pipe(Effect.scoped, withJsonLogs()),
  )
}

/** Something that happens inside the server, and that a test can wait for. */
export const signal = () => {
  const latch = Effect.unsafeMakeLatch(false)
  return { fire: latch.open, wait: latch.await, fired: Effect.runPromise(latch.await) }
}

export const rpcUrl = (url: string): string => `${url.replace("http", "ws")}/rpc`

const stockClient = (url: string) =>
  Effect.gen(function* () {
    const protocol = RpcClient.layerProtocolSocket().pipe(
      Layer.provide(Layer.effect(Socket.Socket, Socket.makeWebSocket(rpcUrl(url), { protocols: `bearer.${token}` }))),
      Layer.provide([NodeSocket.layerWebSocketConstructor, RpcSerialization.layerJson]),
    )
    return yield* Effect.provide(RpcClient.make(HeddleRpcs, { flatten: true }), yield* Layer.build(protocol))
  })

/** Uses the server through an unmodified @effect/rpc client, authorised as a browser would be. */
export const withRpc = <A, E>(
  url: string,
  use: (client: Effect.Effect.Success<ReturnType<typeof stockClient>>) => Effect.Effect<A, E, Scope.Scope>,
): Promise<A> => Effect.runPromise(Effect.scoped(Effect.flatMap(stockClient(url), use)))

/** A bare WebSocket, for messages that the stock client would refuse to send. */
export const openSocket = async (
  url: string,
  options: ClientOptions = { headers: bearer },
  protocols: Array<string> = [],
) => {
  const socket = new WebSocket(rpcUrl(url), protocols, options)
  onTestFinished(() => socket.terminate())
  await once(socket, "open")
  const messages = on(socket, "message")
  const next = async () => JSON.parse(String((await messages.next()).value[0]))
  const call = (id: string, tag: string, payload: unknown) =>
    socket.send(JSON.stringify({ _tag: "Request", id, tag, payload, headers: [] }))
  return { socket, next, call }
}
