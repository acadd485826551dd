import * as Channel from "effect/Channel"
import type * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"

/** Does what `Stream.unwrapScoped` does, without the nested executor through which that passes every chunk. */
export const scopedStream = <A, E>(open: Effect.Effect<Stream.Stream<A, E>, E, Scope.Scope>): Stream.Stream<A, E> =>
  Stream.fromChannel(
    Channel.acquireUseRelease(
      Scope.make(),
      (scope) => Channel.flatMap(Channel.fromEffect(Scope.extend(open, scope)), (frames) => Stream.toChannel(frames)),
      (scope, exit) => Scope.close(scope, exit),
    ),
  )
