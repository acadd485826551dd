import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { makeFlowControl } from "../src/rpc/flowControl.ts"

const delta = (offset: number, text: string, itemId = "item") => ({ type: "delta", itemId, offset, text }) as const

/** A stream of these frames, one to a chunk, that has gone as far as it can without an acknowledgement. */
const streaming = (frames: ReadonlyArray<unknown>) =>
  Effect.gen(function* () {
    const transport = { chunks: [] as Array<unknown>, taken: 0, broken: false }
    const flow = makeFlowControl((chunk) => {
      if (transport.broken) throw new Error("broken")
      transport.chunks.push(chunk)
    })
    const send = (frame: unknown) => Effect.map(flow.send([frame]), () => transport.taken++)
    yield* Effect.fork(Effect.forEach(frames, send))
    yield* Effect.yieldNow()
    return { flow, transport, acknowledge: Effect.zipRight(Effect.sync(flow.acknowledge), Effect.yieldNow()) }
  })

it.effect("joins the deltas that come before an acknowledgement, and sends them ahead of any later frame", () =>
  Effect.gen(function* () {
    const other = delta(0, "x", "other")
    const { transport, acknowledge } = yield* streaming([delta(0, "a"), delta(1, "b"), delta(2, "c"), other, "later"])
    const chunks = [[delta(0, "a")], [delta(1, "bc")], [other], ["later"]]
    for (let sent = 1; sent <= chunks.length; sent++) {
      expect(transport.chunks).toEqual(chunks.slice(0, sent))
      yield* acknowledge
    }
  }),
)

it.effect("takes only so much for a client that acknowledges nothing", () =>
  Effect.gen(function* () {
    const { transport } = yield* streaming(Array.from({ length: 100 }, (_, at) => delta(at * 1024, "x".repeat(1024))))
    expect(transport.taken).toBe(17)
    expect(transport.chunks).toHaveLength(1)
  }),
)

it.effect("keeps the place of text that the transport refused, and leaves the failure to the stream", () =>
  Effect.gen(function* () {
    const { flow, transport, acknowledge } = yield* streaming([delta(0, "a"), delta(1, "b")])
    transport.broken = true
    yield* acknowledge
    expect(yield* Effect.exit(flow.send(["later"]))).toMatchObject({ cause: { defect: { message: "broken" } } })

    transport.broken = false
    yield* flow.send([delta(2, "c")])
    expect(transport.chunks).toEqual([[delta(0, "a")], [delta(1, "bc")]])
  }),
)
