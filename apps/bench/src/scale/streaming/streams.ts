import assert from "node:assert/strict"
import { pace } from "../pace.ts"
import { until } from "./model.ts"
import type { Route } from "./routes.ts"

/** For each thread. */
export const DELTAS_A_SECOND = 10
const DELTA_LENGTH = 20

const deltaOf = (index: number): string => `${index}`.padEnd(DELTA_LENGTH, ".")

/** A reply under way, and its subscriber. The model and the subscriber are in this process, and so share a clock. */
const openStream = async (route: Route, threadId: string, delays: Array<number>) => {
  const sentAt: Array<number> = []
  let received = ""
  const reply = await route(threadId, ({ offset, text }) => {
    const now = performance.now()
    assert.equal(offset, received.length, `${threadId} has a gap or a repeat`)
    received += text
    // Deltas may come joined, and each counts from its own sending.
    for (const at of sentAt.slice(offset / DELTA_LENGTH, received.length / DELTA_LENGTH)) delays.push(now - at)
  })
  const sent = () => sentAt.map((_, index) => deltaOf(index)).join("")
  return {
    threadId,
    sent,
    send: () => reply.say(deltaOf(sentAt.push(performance.now()) - 1)),
    caughtUp: () => received.length >= sentAt.length * DELTA_LENGTH,
    isWhole: () => received === sent(),
    end: reply.end,
  }
}

/** Opens so many replies through one server. `streamFor` gives the delay of each delta that it sent. */
export const openStreams = async (route: Route, prefix: string, count: number) => {
  const delays: Array<number> = []
  const opening = Array.from({ length: count }, (_, index) => openStream(route, `${prefix}-${index}`, delays))
  const streams = await Promise.all(opening)
  const streamFor = async (seconds: number): Promise<ReadonlyArray<number>> => {
    const rate = count * DELTAS_A_SECOND
    await pace(
      rate,
      (index) => index < rate * seconds,
      (index) => streams[index % count]?.send(),
    )
    await until("every delta has arrived", () => streams.every((stream) => stream.caughtUp()))
    return delays.splice(0)
  }
  // The first delta opens an item, which is a durable write.
  await streamFor(1 / DELTAS_A_SECOND)
  const end = (): void => {
    for (const stream of streams) stream.end()
  }
  return { streams, streamFor, end }
}

export type Streams = Awaited<ReturnType<typeof openStreams>>
