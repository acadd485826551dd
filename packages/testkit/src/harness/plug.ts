import { ProviderExited } from "@heddle/core"
import type { Transport } from "@heddle/providers/transport"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

export interface Plugged {
  readonly transport: Transport
  /** From here on nothing passes either way, as if the process on this side had been killed. */
  readonly pull: Effect.Effect<void>
}

export const plugIn = (transport: Transport): Effect.Effect<Plugged> =>
  Effect.map(Deferred.make<never, ProviderExited>(), (pulled) => {
    const unlessPulled = <A, E, R>(
      effect: Effect.Effect<A, E, R>,
      otherwise: Effect.Effect<A, E>,
    ): Effect.Effect<A, E, R> => Effect.flatMap(Deferred.isDone(pulled), (done) => (done ? otherwise : effect))

    const connect = Effect.map(unlessPulled(transport.connect, Deferred.await(pulled)), ({ send, frames }) => ({
      send: (frame: Parameters<typeof send>[0]) => unlessPulled(send(frame), Effect.void),
      frames: Stream.interruptWhen(frames, Deferred.await(pulled)),
    }))
    const pull = Effect.asVoid(Deferred.fail(pulled, new ProviderExited({ message: "The plug was pulled." })))
    return { transport: { connect }, pull }
  })
