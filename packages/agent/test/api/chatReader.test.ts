import { expect, it } from "@effect/vitest"
import * as FastCheck from "effect/FastCheck"
import { chatReader } from "../../src/api/openai/chat/stream.ts"

const mostlyAbsent = (...values: ReadonlyArray<unknown>) =>
  FastCheck.oneof(
    { weight: 4, arbitrary: FastCheck.constantFrom(undefined, null) },
    FastCheck.constantFrom(...values, 0),
  )

const parts = FastCheck.record({
  model: mostlyAbsent("m", "other", ""),
  usage: mostlyAbsent({ prompt_tokens: 3 }),
  finish_reason: mostlyAbsent("stop"),
  delta: FastCheck.record({
    content: FastCheck.constantFrom("text", "", null, 7),
    refusal: mostlyAbsent("no"),
    reasoning_content: mostlyAbsent("hm"),
    reasoning: mostlyAbsent("so"),
    tool_calls: mostlyAbsent([{ index: 0, function: { name: "read" } }]),
  }),
})

it("reads a chunk by the short way only where the long way gives the same", () => {
  const { step, initial } = chatReader("m", "nonce")
  for (const { model, usage, ...choice } of FastCheck.sample(parts, { seed: 1, numRuns: 1000 })) {
    // A second choice is ignored, but rules out the short way.
    const long = step(initial, { model, usage, choices: [choice, {}] })
    expect(step(initial, { model, usage, choices: [choice] })).toEqual(long)
  }
})
