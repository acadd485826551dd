import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { request } from "node:http"
import { join } from "node:path"
import { connect } from "@heddle/client"
import { LIMITS } from "@heddle/contracts"
import { expect, it, onTestFinished } from "vitest"
import { installation } from "../cli/binary.ts"
import { bearer, createThread, openSocket, sendMessage, token } from "./harness.ts"

/** The built server, with a heap that one careless `JSON.parse` would overflow. */
const startCapped = async (limits = {}) => {
  const heddle = installation({ HEDDLE_TOKEN: token, NODE_OPTIONS: "--max-old-space-size=256" })
  const config = join(heddle.home, "config.json")
  writeFileSync(config, JSON.stringify({ providers: {}, limits }))
  const server = heddle.launch("serve", "--port", "0", "--config", config)
  await server.saw("out", "\n")
  const url = /http:\/\/\S+/.exec(server.written.out)[0]
  const post = async (method, input) => {
    const body = typeof input === "string" ? input : JSON.stringify(input)
    const response = await fetch(`${url}/api/${method}`, { method: "POST", headers: bearer, body })
    return { status: response.status, ...(await response.json()) }
  }
  return { url, post }
}

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth)
const manyValues = `[${"{},".repeat(20_000_000)}{}]`
const over = (limit) => "x".repeat(LIMITS[limit] + 1)
const file = (data) => ({ name: "a.txt", mimeType: "text/plain", data })
const refusal = (limit) => ({
  _tag: "RequestTooLarge",
  limit,
  value: LIMITS[limit],
  message: expect.stringContaining(`${limit} of ${LIMITS[limit]}`),
})

it("refuses what is too large over HTTP and WebSocket, and still answers", async () => {
  const { url, post } = await startCapped()
  await post("dispatch", createThread("t"))
  const message = sendMessage("t", "hello")
  const requests = [
    ["requestBytes", () => over("requestBytes")],
    ["requestValues", () => manyValues],
    ["requestValues", () => nested(20_000_000)],
    ["jsonDepth", () => `{"text":${nested(50_000)}}`],
    ["messageCharacters", () => sendMessage("t", over("messageCharacters"))],
    ["attachmentBytes", () => ({ ...message, attachments: [file(btoa(over("attachmentBytes")))] })],
    ["attachments", () => ({ ...message, attachments: Array(LIMITS.attachments + 1).fill(file("")) })],
    ["fieldCharacters", () => ({ ...createThread("u"), title: over("fieldCharacters") })],
    ["instructionsCharacters", () => ({ ...createThread("u"), instructions: over("instructionsCharacters") })],
  ]
  for (const [limit, make] of requests) {
    expect(await post("dispatch", make())).toMatchObject({ status: 413, ...refusal(limit) })
  }

  const { socket, next, call } = await openSocket(url)
  call("1", "dispatch", { text: JSON.parse(nested(200)) })
  expect(await next()).toMatchObject({ requestId: "1", exit: { cause: { error: refusal("jsonDepth") } } })
  socket.send(manyValues)
  expect(await next()).toMatchObject({ _tag: "Defect", defect: refusal("requestValues") })
  socket.send(over("requestBytes"))
  const [code, reason] = await once(socket, "close")
  expect([code, String(reason)]).toEqual([1009, refusal("requestBytes").message])

  expect(await post("dispatch", message)).toMatchObject({ status: 200, runId: "t:run:1" })
  expect(await post("thread.wait", { threadId: "t" })).toMatchObject({ status: "idle", id: "t" })
})

it("outlives subscribers that do not read a huge message, live or in a snapshot", async () => {
  const { url, post } = await startCapped()
  await post("dispatch", createThread("t"))
  const input = { threadId: "t" }
  const stallOverHttp = async () => {
    const sent = request(`${url}/api/thread.subscribe`, { method: "POST", headers: bearer }).end(JSON.stringify(input))
    onTestFinished(() => void sent.destroy())
    const [response] = await once(sent, "response")
    response.on("error", () => {})
  }
  for (let count = 0; count < 30; count++) {
    await stallOverHttp()
    const { socket, next, call } = await openSocket(url)
    call("1", "thread.subscribe", input)
    await next()
    socket.send(JSON.stringify({ _tag: "Ack", requestId: "1" }))
    socket.pause()
  }

  // With one such dash, a string takes two bytes for each character.
  await post("dispatch", sendMessage("t", "—".padEnd(5_000_000)))
  await post("thread.wait", input)
  for (let count = 0; count < 30; count++) await stallOverHttp()
  expect(await post("thread.wait", input)).toMatchObject({ status: "idle", id: "t" })
})

it("keeps no snapshot that its subscriber has read", async () => {
  const { url, post } = await startCapped()
  await post("dispatch", createThread("t"))
  await post("dispatch", sendMessage("t", "—".padEnd(5_000_000)))
  await post("thread.wait", { threadId: "t" })
  const { socket, next, call } = await openSocket(url)
  const closed = once(socket, "close")
  for (let count = 0; count < 30; count++) {
    call(String(count), "thread.subscribe", { threadId: "t" })
    expect((await Promise.race([next(), closed]))._tag).toBe("Chunk")
    socket.send(JSON.stringify({ _tag: "Ack", requestId: String(count) }))
  }
})

it("refuses one subscription or connection too many", async () => {
  const { url, post } = await startCapped({ connections: 1, subscriptions: 1 })
  const client = await connect({ url, token })
  onTestFinished(() => client.close())
  await client.dispatch(createThread("t"))
  const subscribe = () => client.thread.subscribe({ threadId: "t" })[Symbol.asyncIterator]()
  const full = (limit) => ({ _tag: "LimitReached", limit, value: 1 })

  await subscribe().next()
  await expect(subscribe().next()).rejects.toMatchObject(full("subscriptions"))
  await expect(connect({ url, token })).rejects.toMatchObject(full("connections"))
  expect(await post("shell.get", {})).toMatchObject({ status: 429, ...full("connections") })

  expect((await fetch(`${url}/healthz`)).status).toBe(200)
  expect(await client.dispatch(sendMessage("t", "hello"))).toMatchObject({ runId: "t:run:1" })
})
