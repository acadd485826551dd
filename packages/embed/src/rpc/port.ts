import { type HeddleApi, InvalidRequest } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import { makeGateway } from "./gateway.ts"
import { openRpcSession } from "./session.ts"

type PortEvent = "message" | "close"
type Listener = (event: unknown) => void

/** A `MessagePort` of the DOM or of `node:worker_threads`, or Electron's `MessagePortMain`. */
export type ServedPort = {
  postMessage(message: string): void
  start(): void
  close(): void
} & (
  | { addEventListener(type: PortEvent, listener: Listener): void }
  | { on(type: "message", listener: Listener): unknown; on(type: "close", listener: () => void): unknown }
)

const hasMethod = (value: unknown, name: string): boolean =>
  Predicate.hasProperty(value, name) && Predicate.isFunction(value[name])

export const isPort = (value: unknown): boolean =>
  ["postMessage", "start", "close"].every((name) => hasMethod(value, name)) &&
  (hasMethod(value, "addEventListener") || hasMethod(value, "on"))

const listen = (port: ServedPort, onMessage: Listener, onClose: () => void): void => {
  if ("addEventListener" in port) {
    port.addEventListener("message", onMessage)
    port.addEventListener("close", onClose)
  } else {
    port.on("message", onMessage)
    port.on("close", onClose)
  }
  port.start()
}

const notText = () =>
  new InvalidRequest({ field: "", message: "Expected a string of JSON. Use connect({ port }) from heddle/client." })

/** A client that no longer reads is cut off after this. */
const FAREWELL = "1 second"

/** Serves one client until it closes the port. Interrupted, it ends the open calls with `ShuttingDown`, and closes the port. */
export const answerPort = (api: HeddleApi, port: ServedPort): Effect.Effect<void> =>
  Effect.gen(function* () {
    const hungUp = yield* Effect.makeLatch()
    const gateway = makeGateway(api)
    yield* Effect.addFinalizer(() => Effect.sync(() => port.close()))
    const session = yield* openRpcSession(gateway, (text) => port.postMessage(text))

    const onMessage: Listener = (event) => {
      const data = Predicate.hasProperty(event, "data") ? event.data : event
      if (typeof data === "string") session.receive(data)
      else session.complain(notText())
    }
    listen(port, onMessage, () => hungUp.unsafeOpen())

    const farewell = Effect.all([gateway.abort, Effect.timeoutOption(session.idle, FAREWELL)])
    yield* Effect.onInterrupt(Effect.interruptible(hungUp.await), () =>
      // A timeout cannot work in a fiber that is being interrupted.
      farewell.pipe(Effect.interruptible, Effect.forkDaemon, Effect.flatMap(Fiber.await)),
    )
  }).pipe(Effect.scoped, Effect.uninterruptible)
