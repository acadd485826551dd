import { createHash } from "node:crypto"
import { Ids } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/TestClock"
import * as TestContext from "effect/TestContext"

export const START_TIME = Date.UTC(2026, 0, 1)

/** Well-formed version 4 UUIDs, since agent programs check them, in an order that the seed fixes. */
export const seededIds = (seed: string): Layer.Layer<Ids> =>
  Layer.sync(Ids, () => {
    let count = 0
    const next = (): string => {
      count += 1
      const hex = createHash("sha256").update(`${seed}/${count}`).digest("hex")
      return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(12, 15)}-8${hex.slice(15, 18)}-${hex.slice(18, 30)}`
    }
    return { uuid: Effect.sync(next) }
  })

/** Seeded ids, and a clock that stands at `START_TIME` until a test moves it. */
export const deterministicRuntime = (seed: string): Layer.Layer<Ids> =>
  Layer.effectDiscard(TestClock.setTime(START_TIME)).pipe(
    Layer.provideMerge(TestContext.TestContext),
    Layer.merge(seededIds(seed)),
    Layer.fresh,
  )

/** Numbers from 0 up to but not including `bound`, in an order that the seed fixes. */
export const seededChoices = (seed: string): ((bound: number) => number) => {
  let count = 0
  return (bound) => {
    count += 1
    return createHash("sha256").update(`${seed}/${count}`).digest().readUInt32BE() % bound
  }
}
