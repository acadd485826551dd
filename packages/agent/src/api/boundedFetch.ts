import { frameGauge, LIMITS, overLimit } from "@heddle/contracts"
import { rejected } from "./failure.ts"
import { patientFetch } from "./patientFetch.ts"

/**
 * Takes the pieces of one reply, and throws once they are over a limit.
 * A reply is kept whole until it ends, so `frameBytes` bounds all of its events together.
 */
export const replyGuard = ({ headers }: Response): ((piece: Uint8Array) => void) => {
  // Bedrock frames its events in binary.
  const isText = !headers.get("content-type")?.includes("amazon.eventstream")
  const gauge = frameGauge()
  let bytes = 0
  return (piece) => {
    bytes += piece.length
    const limit = bytes > LIMITS.frameBytes ? "frameBytes" : isText && gauge(piece)
    if (limit) throw rejected(`The model's reply is ${overLimit(limit)}. Check the provider's baseUrl and model.`)
  }
}

const bounded = (response: Response): Response => {
  if (response.body === null) return response
  const guard = replyGuard(response)
  const source = response.body.getReader()
  // A `TransformStream` would add a writable stream and a pipe to the way of every piece.
  const body = new ReadableStream<Uint8Array>({
    pull: async (stream) => {
      const { done, value } = await source.read()
      if (done) return stream.close()
      try {
        guard(value)
        stream.enqueue(value)
      } catch (excess) {
        stream.error(excess)
        await source.cancel()
      }
    },
    cancel: (reason) => source.cancel(reason),
  })
  return new Response(body, response)
}

/** The SDKs would buffer and parse whatever a server sends. `isGuarded` picks the responses that the caller bounds. */
export const boundedFetch =
  (given: typeof fetch | undefined, isGuarded: (response: Response) => boolean = () => false): typeof fetch =>
  async (input, init) => {
    const response = await (given ?? patientFetch)(input, init)
    return isGuarded(response) ? response : bounded(response)
  }
