import { expect, it } from "@effect/vitest"
import { runIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { reply, startWorld } from "../../../../packages/core/test/engine/world.ts"
import { progressOf } from "../../src/cli/live/progress.ts"
import { wholeFrames } from "../../src/cli/live/wholeFrames.ts"

it.scoped("shows all of a run whose rows do not fit in a snapshot, after falling behind or joining late", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const thread = yield* heddle.thread()
    const runId = runIdFor(thread.id, 1)
    const snapshot = Effect.flatten(Stream.runHead(heddle.api["thread.subscribe"]({ threadId: thread.id })))
    const behind = wholeFrames(heddle.api, runId)
    yield* behind(yield* snapshot)
    const turn = yield* heddle.begin(thread, "alpha")
    for (const letter of "abc") yield* turn.channel.finish(letter, reply(letter.repeat(600_000)))
    yield* Effect.zipRight(turn.complete, thread.idle)

    for (const whole of [behind, wholeFrames(heddle.api, runId)]) {
      const progress = (yield* whole(yield* snapshot)).flatMap((frame) => progressOf(frame, runId, new Map()))
      expect(progress.slice(0, 4).map(({ type, item }) => item?.text[0] ?? type)).toEqual(["a", "b", "c", "ended"])
    }
  }),
)
