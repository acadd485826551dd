import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** A transaction blocks the event loop, so this lets in the callers whose input has already arrived. */
export const nextTurnOfEventLoop: Effect.Effect<void> = Effect.async<void>((resume) => {
  setImmediate(() => resume(Effect.void))
})

/**
 * Gives the function by which a caller joins a group. All who join in one turn of the event loop, or while the group
 * before is being served, are served together.
 */
export const startGrouping = <Member>(
  serve: (group: ReadonlyArray<Member>) => Effect.Effect<unknown>,
): Effect.Effect<(member: Member) => void, never, Scope.Scope> =>
  Effect.suspend(() => {
    const members = new Set<Member>()
    const hasMembers = Effect.unsafeMakeLatch(false)
    const serveAll = Effect.suspend(() => {
      const group = [...members]
      members.clear()
      hasMembers.unsafeClose()
      return serve(group)
    })
    return hasMembers.await.pipe(
      Effect.zipRight(nextTurnOfEventLoop),
      Effect.zipRight(serveAll),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped,
      Effect.as((member: Member) => {
        members.add(member)
        hasMembers.unsafeOpen()
      }),
    )
  })
