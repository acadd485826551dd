import { StorageFailed, type ThreadFrame } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { describe, expect, it } from "vitest"
import { createThread, eventsOf, sendMessage, signal, startServer, startServerWith } from "./harness.ts"

const delta = (text: string): ThreadFrame => ({ type: "delta", itemId: "i", offset: 0, text })

describe("server-sent events", () => {
  it("streams a thread from its snapshot to the end of a run", async () => {
    const server = await startServer()
    await server.call("dispatch", createThread("t"))
    const response = await server.subscribe("thread.subscribe", { threadId: "t" })
    expect(response.headers["content-type"]).toBe("text/event-stream")

    const seen: Array<string> = []
    for await (const { data } of eventsOf(response)) {
      seen.push(data.event?.type ?? data.type)
      if (data.type === "synchronized") await server.call("dispatch", sendMessage("t", "two\nlines"))
      if (data.event?.type === "run.ended") break
    }
    expect(seen.slice(0, 3)).toEqual(["snapshot", "synchronized", "run.queued"])
    expect(seen.at(-1)).toBe("run.ended")
  })

  it("answers an error before the first frame as an ordinary one", async () => {
    const server = await startServer()
    expect(await server.call("thread.subscribe", { threadId: "absent" })).toMatchObject({
      status: 404,
      body: { _tag: "ThreadNotFound" },
    })
    expect(await server.call("thread.subscribe", {})).toMatchObject({ status: 400, body: { field: "threadId" } })
  })

  it("sends the headers of a stream that has nothing to say yet", async () => {
    const server = await startServer()
    const response = await server.subscribe("shell.subscribe", {})
    await server.call("dispatch", createThread("t"))
    expect((await eventsOf(response).next()).value).toMatchObject({ data: { id: "t" } })
  })

  it("ends with an error event if the stream fails later", async () => {
    const failure = new StorageFailed({ message: "The disk is full." })
    const server = await startServerWith(() => ({
      "thread.subscribe": () => Stream.concat(Stream.make(delta("a")), Stream.fail(failure)),
    }))
    const events = []
    for await (const event of eventsOf(await server.subscribe("thread.subscribe", { threadId: "t" })))
      events.push(event)
    expect(events).toEqual([
      { event: "message", data: delta("a") },
      { event: "error", data: { _tag: "StorageFailed", message: "The disk is full." } },
    ])
  })

  it("holds back from a client that does not read, and unsubscribes when it leaves", async () => {
    const ended = signal()
    const frames = 500
    const frame = delta("x".repeat(500_000))
    let pulled = 0
    const server = await startServerWith(() => ({
      "thread.subscribe": () =>
        Stream.repeatEffect(Effect.sync(() => ++pulled)).pipe(
          Stream.take(frames),
          Stream.as(frame),
          Stream.ensuring(ended.fire),
        ),
    }))
    const response = await server.subscribe("thread.subscribe", { threadId: "t" })
    // Each round trip gives the stream a turn of the event loop, enough to pull every frame if nothing held it.
    for (let turn = 0; turn < frames; turn++) await server.send("/healthz", { method: "GET" })
    response.destroy()
    await ended.fired
    expect(pulled).toBeLessThan(frames / 5)
  })
})
