import { type HeddleApi, isKnownEvent } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { threadLabel } from "../names/labels.ts"
import { remark } from "../terminal/Terminal.ts"

/** Says so if a new isolated fork could not start at its run's commit. */
export const warnOfLostCommit = (api: HeddleApi, threadId: string) =>
  Effect.gen(function* () {
    const [first] = (yield* api["events.read"]({ threadId, limit: 1 })).events.filter(isKnownEvent)
    const commit = first?.type === "thread.created" ? first.data.isolation?.lostCommit : undefined
    if (commit === undefined) return
    yield* remark((look) => [
      look.yellow(`The repository no longer has that run's commit, ${commit.slice(0, 12)}.`),
      look.yellow(`${threadLabel(threadId)} has the run's files on the present HEAD, so look before you commit there.`),
    ])
  })
