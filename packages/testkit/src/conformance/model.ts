import { type IncomingMessage, request } from "node:http"
import { text as readText } from "node:stream/consumers"
import * as Schema from "effect/Schema"
import type { ModelRequest, Script } from "../model/script.ts"
import type { ConformanceModel } from "./subject.ts"

// The suite's words are found wherever they stand in a request, so a provider may pack its history as it likes.
export const promptFor = (name: string): string => `PROMPT-${name}`
export const replyTo = (name: string): string => `REPLY-${name}`
export const SUMMARY = "SUMMARY-earlier"

const MARK = /(?:PROMPT|REPLY|SUMMARY)-[a-z]+/g

/** The prompts, replies and summaries that a request holds, in order. */
export const marksIn = ({ system, messages }: ModelRequest): ReadonlyArray<string> =>
  [system, ...messages.map(({ text }) => text)].flatMap((text) => text.match(MARK) ?? [])

/** What the model does with every request, until it is told otherwise. */
export type Behaviour = { readonly say: string; readonly hold?: boolean } | "refuse" | Script

export const scriptFor =
  (current: () => Behaviour): Script =>
  (request) => {
    const behaviour = current()
    if (typeof behaviour === "function") return behaviour(request)
    if (behaviour === "refuse") return { refusal: "unauthorized" }
    return { blocks: [{ type: "text", text: behaviour.say }], hold: behaviour.hold === true }
  }

const decodeChunk = Schema.decodeSync(
  Schema.parseJson(
    Schema.Struct({
      choices: Schema.Array(Schema.Struct({ delta: Schema.Struct({ content: Schema.optional(Schema.String) }) })),
    }),
  ),
)

/** Not by `fetch`, which the test that calls it may have replaced. */
const post = (url: string, body: string, signal: AbortSignal | undefined): Promise<IncomingMessage> =>
  new Promise((resolve, reject) => {
    request(url, { method: "POST", agent: false, signal }, resolve).on("error", reject).end(body)
  })

/** The function goes through the server too, so both ways in are recorded and held alike. */
export const modelAt = (url: string): ConformanceModel => ({
  url,
  async *reply(given, { signal } = {}) {
    const messages = given.map(({ role, text, images = [] }) => ({
      role,
      content: [
        { type: "text", text },
        ...images.map(({ mimeType, base64 }) => ({
          type: "image_url",
          image_url: { url: `data:${mimeType};base64,${base64}` },
        })),
      ],
    }))
    const body = JSON.stringify({ model: "scripted", stream: true, messages })
    const response = await post(`${url}/v1/chat/completions`, body, signal)
    if (response.statusCode !== 200) {
      const status = response.statusCode
      throw Object.assign(new Error(`The model answered ${status}: ${await readText(response)}`), { status })
    }
    let unread = ""
    for await (const chunk of response.setEncoding("utf8")) {
      const events = `${unread}${chunk}`.split("\n\n")
      unread = events.pop() ?? ""
      for (const data of events.map((event) => event.slice("data: ".length))) {
        const piece = data === "[DONE]" ? undefined : decodeChunk(data).choices[0]?.delta.content
        if (piece) yield piece
      }
    }
  },
})
