import { once } from "node:events"
import { createServer } from "node:http"
import * as FastCheck from "effect/FastCheck"
import { expect, it, onTestFinished } from "vitest"
import { bodyEncoder } from "../../src/api/encoding.ts"
import { said, user } from "./rig.ts"

const translate = ({ parts }) => parts.filter(({ text }) => text !== "")

it("gives the JSON of each request, whatever it shares with those before it", () => {
  const edit = FastCheck.record({
    at: FastCheck.nat(200),
    drop: FastCheck.nat(70),
    add: FastCheck.nat(140),
    text: FastCheck.constantFrom("", "é😀", '"]}'),
    opening: FastCheck.constantFrom([], [{ role: "system" }]),
  })
  return FastCheck.assert(
    FastCheck.asyncProperty(FastCheck.array(edit, { maxLength: 6 }), async (edits) => {
      const encode = bodyEncoder("messages", translate)
      const messages = []
      for (const { at, drop, add, text, opening } of edits) {
        messages.splice(at, drop, ...Array.from({ length: add }, (_, index) => user(text && `${text}${index}`)))
        const body = encode({ model: "m" }, opening, messages)
        const expected = JSON.stringify({ model: "m", messages: [...opening, ...messages.flatMap(translate)] })
        expect([await new Response(body).text(), await body.text()]).toEqual([expected, expected])
        expect(Buffer.from(await body.bytes()).toString()).toBe(expected)
        expect(body.size).toBe(Buffer.byteLength(expected))
      }
    }),
    { numRuns: 40 },
  )
})

it("translates only the end of a conversation that has grown", () => {
  let translated = 0
  const encode = bodyEncoder("messages", (message) => [{ ...message, serial: ++translated }])
  const messages = Array.from({ length: 2000 }, () => said("earlier"))
  encode({ model: "m" }, [], messages)

  translated = 0
  encode({ model: "m" }, [], [...messages, user("next")])

  expect(translated).toBeLessThanOrEqual(64)
})

it("is sent whole and with its length, also after a redirect", async () => {
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString()
    if (request.url === "/old") response.writeHead(307, { location: "/new" }).end()
    else response.end(`${request.headers["content-length"]} ${text}`)
  }).listen(0, "127.0.0.1")
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server, "listening")
  const body = bodyEncoder("messages", translate)({ model: "m" }, [], [user("hi")])

  const response = await fetch(`http://127.0.0.1:${server.address().port}/old`, { method: "POST", body })

  expect(await response.text()).toBe('54 {"model":"m","messages":[{"type":"text","text":"hi"}]}')
})
