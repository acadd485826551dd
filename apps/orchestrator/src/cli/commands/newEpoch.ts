import * as Effect from "effect/Effect"
import { storeToChange } from "../connection/store.ts"
import { command } from "../syntax/command.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { database } from "./database.ts"
import { data, json } from "./shared.ts"

export const newEpoch = command(
  {
    name: "new-epoch",
    summary: "Tell a store that it was put back from a dump or a copy",
    notes: ["Run it before any server starts on that store. `heddle restore` does this by itself."],
  },
  { json, data, database },
  (input) =>
    Effect.gen(function* () {
      const store = yield* storeToChange(input)
      const { markRestored } = yield* Effect.promise(() => import("@heddle/core/ports"))
      const epoch = yield* markRestored(store)
      const summary = "A new epoch has begun. Subscribers start afresh, and no earlier session of an agent is resumed."
      yield* input.json ? printJson({ epoch }) : print(() => [summary])
    }),
)
