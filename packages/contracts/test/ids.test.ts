import * as FastCheck from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { checkpointIdFor, itemIdFor, parseCheckpointId, parseRunId, runIdFor, scopeIdFor } from "../src/index.ts"

describe("ids", () => {
  it("keeps the forms that scripts and stores rely on", () => {
    expect([runIdFor("t", 2), checkpointIdFor("t", 0), scopeIdFor("t"), itemIdFor("t:run:2", 0)]).toEqual([
      "t:run:2",
      "t:checkpoint:0",
      "t:scope",
      "t:run:2:item:0",
    ])
  })

  it("parses back what it made, even for a thread id that looks like one of them", () => {
    FastCheck.assert(
      FastCheck.property(
        FastCheck.fullUnicodeString({ minLength: 1 }),
        FastCheck.integer({ min: 1 }),
        (threadId, ordinal) => {
          expect(parseRunId(runIdFor(threadId, ordinal))).toEqual({ threadId, ordinal })
          expect(parseCheckpointId(checkpointIdFor(threadId, ordinal - 1))).toEqual({ threadId, ordinal: ordinal - 1 })
        },
      ),
      {
        examples: [
          ["a:run:1", 1],
          ["a:checkpoint:7", 2],
        ],
      },
    )
  })

  it.each(["", ":run:1", "t:run:0", "t:run:01", "t:run:1.5", "t:checkpoint:1"])("takes %j for no run id", (id) => {
    expect(parseRunId(id)).toBeNull()
  })
})
