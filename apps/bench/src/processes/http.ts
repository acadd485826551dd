import { Agent, type OutgoingHttpHeaders, request } from "node:http"
import * as Schema from "effect/Schema"
import { type Timed, timed } from "./timing.ts"

const PATIENCE_MS = 300_000

// An idle socket is dropped before a server would drop it, so that no request meets a closing one.
const agent = new Agent({ keepAlive: true, timeout: 2000 })

interface Answer {
  readonly status: number | undefined
  readonly text: string
}

/** It runs on the subject's clock, so it uses plain events, which cost less than a signal and a stream's iterator. */
const send = (url: string, body: unknown, headers: OutgoingHttpHeaders): Promise<Answer> =>
  new Promise((resolve, reject) => {
    const method = body === undefined ? "GET" : "POST"
    const options = { agent, method, timeout: PATIENCE_MS, headers: { "content-type": "application/json", ...headers } }
    const outgoing = request(url, options, (response) => {
      const chunks: Array<Buffer> = []
      response
        .on("data", (chunk: Buffer) => chunks.push(chunk))
        .on("end", () => resolve({ status: response.statusCode, text: Buffer.concat(chunks).toString() }))
        .on("error", reject)
    })
    outgoing
      .on("timeout", () => outgoing.destroy(new Error(`${url} was silent for ${PATIENCE_MS / 1000} seconds.`)))
      .on("error", reject)
      .end(JSON.stringify(body))
  })

/** Posts `body`, or gets without one. The clock stops once the answer is parsed, before its shape is checked. */
export const call = async <A, I>(
  url: string,
  answer: Schema.Schema<A, I>,
  body?: unknown,
  headers: OutgoingHttpHeaders = {},
): Promise<Timed<A>> => {
  const { ms, value } = await timed(async (): Promise<unknown> => {
    const { status, text } = await send(url, body, headers)
    if (status === 204) return null
    if (status !== 200) throw new Error(`${url} answered ${status}: ${text.slice(0, 500)}`)
    return JSON.parse(text)
  })
  return { ms, value: Schema.decodeUnknownSync(answer)(value) }
}
