import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import {
  HeddleError,
  Item,
  isKnownEvent,
  RecordedEvent,
  RunStatus,
  ThreadNotFound,
  UnknownError,
} from "../src/index.ts"

describe("what a later release sends", () => {
  const placement = { id: "t:run:1:item:0", runId: "t:run:1", status: "completed" }

  it("decodes an unknown item type, and encodes it back as it was", () => {
    const sent = { ...placement, type: "hologram", frames: [1, 2] }
    const item = Schema.decodeUnknownSync(Item)(sent)
    expect(item).toEqual({ ...placement, type: "unknown", originalType: "hologram", fields: { frames: [1, 2] } })
    expect(Schema.encodeSync(Item)(item)).toEqual(sent)
  })

  it("does not pass off a broken item of a known type as unknown", () => {
    expect(() => Schema.decodeUnknownSync(Item)({ ...placement, type: "assistant_message" })).toThrow(/text/)
  })

  it("decodes unknown statuses as they are", () => {
    const sent = { ...placement, status: "paused", type: "assistant_message", text: "Hi" }
    expect(Schema.decodeUnknownSync(Item)(sent)).toEqual(sent)
    expect(Schema.decodeUnknownSync(RunStatus)("paused")).toBe("paused")
  })

  it("decodes an unknown event type, and tells it from a known one", () => {
    const envelope = { threadId: "t", sequence: 1, version: 1, at: "2026-01-01T00:00:00.000Z" }
    const decode = Schema.decodeUnknownSync(RecordedEvent)
    const later = decode({ ...envelope, type: "thread.starred", data: { by: "me" } })
    expect(later).toEqual({ ...envelope, type: "thread.starred", data: { by: "me" } })
    expect(isKnownEvent(later)).toBe(false)
    expect(isKnownEvent(decode({ ...envelope, type: "run.cancelled", data: { runId: "t:run:1" } }))).toBe(true)
  })

  it("decodes an unknown error tag, and keeps its message and fields", () => {
    const decode = Schema.decodeUnknownSync(HeddleError)
    const sent = { _tag: "QuotaExceeded", message: "Wait a day.", limit: 5 }
    const error = decode(sent)
    expect(error).toBeInstanceOf(UnknownError)
    expect(error).toMatchObject({ originalTag: "QuotaExceeded", message: "Wait a day.", fields: { limit: 5 } })
    expect(Schema.encodeSync(HeddleError)(error)).toEqual(sent)
    expect(decode({ _tag: "ThreadNotFound", message: "", field: "threadId", threadId: "t" })).toBeInstanceOf(
      ThreadNotFound,
    )
  })
})
