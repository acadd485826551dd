import type { ServerResponse } from "node:http"
import { type HeddleError, httpStatusOf } from "@heddle/contracts"
import { encodeError, jsonChunks, type TakeFrames } from "@heddle/embed/rpc"
import * as Effect from "effect/Effect"

/** Shorter text is written as it is, which is faster. */
const LONG_TEXT = 16 * 1024

/** A socket keeps what it was given until its client has read it. Bytes wait outside the heap, which strings would fill. */
export const forSocket = (text: string): string | Buffer => (text.length < LONG_TEXT ? text : Buffer.from(text))

export const sendJson = (response: ServerResponse, status: number, value: unknown): Effect.Effect<void> =>
  Effect.map(
    jsonChunks(value, (json) => Buffer.from(json)),
    (chunks) => {
      const length = chunks.reduce((sum, chunk) => sum + Buffer.byteLength(chunk), 0)
      response.writeHead(status, { "content-type": "application/json; charset=utf-8", "content-length": length })
      for (const chunk of chunks.slice(0, -1)) response.write(chunk)
      response.end(chunks.at(-1))
    },
  )

/** Once a stream has begun it is too late for a status, so the error becomes its last event. */
export const sendError = (response: ServerResponse, error: HeddleError): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (response.headersSent) {
      return Effect.sync(() => response.end(`event: error\ndata: ${JSON.stringify(encodeError(error))}\n\n`))
    }
    if (error._tag === "Unauthorized") response.setHeader("www-authenticate", "Bearer")
    return sendJson(response, httpStatusOf[error._tag], encodeError(error))
  })

/** How long the headers wait for a first frame, so that a stream which fails at once gets its own status. */
const headerDelay = "250 millis"

/** Well under the idle timeout of common proxies. */
const keepAliveInterval = "15 seconds"

/** Sends frames as server-sent events, no faster than the client reads them. */
export const sendEvents = <E>(
  response: ServerResponse,
  follow: (take: TakeFrames) => Effect.Effect<void, E>,
): Effect.Effect<void, E> => {
  const begin = () => {
    if (!response.headersSent)
      response.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" })
    return response
  }
  const write = (data: string | Buffer) =>
    Effect.async<void>((resume) => {
      if (begin().write(data)) resume(Effect.void)
      else response.once("drain", () => resume(Effect.void))
    })

  const keepAlive = Effect.gen(function* () {
    yield* Effect.sleep(headerDelay)
    if (!response.headersSent) yield* write(": open\n\n")
    return yield* Effect.forever(Effect.delay(write(": keep-alive\n\n"), keepAliveInterval))
  })

  const eventOf = (frame: unknown) => `data: ${JSON.stringify(frame)}\n\n`
  return follow((frames) => write(forSocket(frames.map(eventOf).join("")))).pipe(
    Effect.raceFirst(keepAlive),
    Effect.zipRight(Effect.sync(() => begin().end())),
  )
}
