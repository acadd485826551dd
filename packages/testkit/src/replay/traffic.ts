import type { JsonObject } from "@heddle/contracts"
import type { Transport } from "@heddle/providers/transport"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/TestClock"

/** What has crossed a transport, the same whether it is live or replayed. */
export interface Traffic {
  readonly framesSent: () => number
  readonly received: () => ReadonlyArray<JsonObject>
  readonly openConnections: () => number
  /** Moves the test clock on until the driver has closed every connection. */
  readonly untilDisconnected: Effect.Effect<void>
}

export const observe = (transport: Transport): { readonly transport: Transport; readonly traffic: Traffic } => {
  const received: Array<JsonObject> = []
  let framesSent = 0
  let openConnections = 0

  const connect: Transport["connect"] = Effect.gen(function* () {
    // Registered first, so that it runs once the process has gone.
    yield* Effect.acquireRelease(
      Effect.sync(() => (openConnections += 1)),
      () => Effect.sync(() => (openConnections -= 1)),
    )
    const { send, frames } = yield* transport.connect
    return {
      send: (frame) =>
        Effect.zipRight(
          Effect.sync(() => (framesSent += 1)),
          send(frame),
        ),
      frames: Stream.tap(frames, (frame) => Effect.sync(() => received.push(frame))),
    }
  })

  const untilDisconnected = Effect.gen(function* () {
    while (openConnections > 0) yield* TestClock.adjust("1 minute")
  })
  return {
    transport: { connect },
    traffic: {
      framesSent: () => framesSent,
      received: () => received,
      openConnections: () => openConnections,
      untilDisconnected,
    },
  }
}
