import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { rowsIn, storeOf } from "./access.ts"
import { livedIn } from "./lived.ts"

const privateTexts = (text: string): ReadonlyArray<string> =>
  [...new Set(text.replaceAll("private-", "private ").match(/private [a-z]+/g))].sort()

it.scoped("nothing that people or agents wrote is in an event or a receipt, and events.read fills it in", () =>
  Effect.gen(function* () {
    const heddle = yield* livedIn
    const rows = yield* rowsIn(storeOf(heddle), ["events", "streams", "receipts"])
    const written =
      "answer branch error focus folder input left name output path prompt question reply rules running second title"

    expect(privateTexts(JSON.stringify(rows))).toEqual([])
    expect(privateTexts(yield* heddle.log)).toEqual(written.split(" ").map((word) => `private ${word}`))
  }),
)
