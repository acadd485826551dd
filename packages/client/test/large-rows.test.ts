import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { startWorld } from "../../core/test/engine/world.ts"
import { liveThread } from "../src/live/index.ts"
import { expectedFrom, methodsOn, mount, shownBy, until } from "./live-store.ts"

it.scoped("shows the whole queue of a thread whose snapshot has no room for it, and pages to the rest", () =>
  Effect.gen(function* () {
    const large = "x".repeat(400_000)
    const heddle = yield* startWorld()
    const thread = yield* heddle.played(large, large, large)
    yield* heddle.begin(thread, "active")
    yield* Effect.replicateEffect(thread.post(large), 3)
    const store = liveThread(methodsOn(heddle), thread.id)
    mount(store)

    const state = yield* Effect.promise(() => until(store, ({ phase }) => phase === "live"))
    expect([state.queued.length, state.hasOlderItems]).toEqual([3, true])
    yield* Effect.promise(() => store.loadOlderItems())
    expect(shownBy(store.getSnapshot())).toEqual(expectedFrom(yield* thread.get))
  }),
)
