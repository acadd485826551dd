import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { fillIn } from "../../src/acp/questions.ts"

it.effect.each([
  ["Yes", { action: "accept", content: {} }],
  ["No", { action: "decline" }],
])("puts a form with no fields as a question, whose answer is %s", ([answer, outcome]) =>
  Effect.gen(function* () {
    const asks = []
    const ask = (asked) => Effect.as(Effect.succeed(asks.push(asked)), { answers: { consent: [answer] } })
    expect(yield* fillIn({ mode: "form", message: "Go on?", requestedSchema: {} }, ask)).toEqual(outcome)
    expect(asks).toMatchObject([{ kind: "question", questions: [{ question: "Go on?" }] }])
  }),
)
