import assert from "node:assert/strict"
import { once } from "node:events"
import { Agent, type IncomingMessage, request } from "node:http"
import { WebSocket } from "ws"
import type { Served } from "../heddle.ts"
import { type OnDelta, textReader } from "./events.ts"
import type { HeldModel, Reply } from "./model.ts"

const ACKNOWLEDGEMENT = '{"_tag":"Ack","requestId":"1"}'

/** Opens one stream through a server, with a connection of its own. What the reply says comes to `onDelta`. */
export type Route = (threadId: string, onDelta: OnDelta) => Promise<Reply>

const endingWith = (reply: Reply, socket: WebSocket): Reply => ({
  say: reply.say,
  end: () => {
    socket.terminate()
    reply.end()
  },
})

export const throughRelay =
  (url: string, model: HeldModel, { acknowledges = false } = {}): Route =>
  async (threadId, onDelta) => {
    const socket = new WebSocket(url.replace("http", "ws"))
    socket.on("message", (data) => {
      onDelta(JSON.parse(String(data)))
      if (acknowledges) socket.send(ACKNOWLEDGEMENT)
    })
    await once(socket, "open")
    socket.send(threadId)
    return endingWith(await model.replyTo(threadId), socket)
  }

/** It speaks the protocol itself, as the other subscribers do, so that only the servers differ. */
export const throughHeddle =
  (heddle: Served, model: HeldModel): Route =>
  async (threadId, onDelta) => {
    const modelSelection = { instanceId: "held", model: "held" }
    await heddle.call("dispatch", { type: "thread.create", commandId: "create", threadId, modelSelection })
    const headers = { authorization: `Bearer ${heddle.token}` }
    const socket = new WebSocket(`${heddle.url.replace("http", "ws")}/rpc`, { headers })
    socket.on("message", (data) => {
      const message = JSON.parse(String(data))
      if (message._tag !== "Chunk") return
      for (const frame of message.values) if (frame.type === "delta") onDelta(frame)
      socket.send(ACKNOWLEDGEMENT)
    })
    await once(socket, "open")
    socket.send(JSON.stringify({ _tag: "Request", id: "1", tag: "thread.subscribe", payload: { threadId } }))
    await heddle.call("dispatch", { type: "message.dispatch", commandId: "message", threadId, text: threadId })
    return endingWith(await model.replyTo(threadId), socket)
  }

const DATA_EVENT = "event: data\ndata:"

const dataIn = (event: string) => (event.startsWith(DATA_EVENT) ? event.slice(DATA_EVENT.length) : undefined)

/**
 * That server calls no model, so the reply is appended to it directly, and read as server-sent events. A stream has one
 * append under way, which keeps its order, and what is said meanwhile goes into the next.
 */
export const throughDurableStreams =
  (url: string): Route =>
  async (threadId, onDelta) => {
    const agent = new Agent({ keepAlive: true, timeout: 600_000 })
    const send = (method: string, query = "", body = "") =>
      new Promise<IncomingMessage>((resolve, reject) => {
        const options = { method, agent, headers: { "content-type": "text/plain" } }
        request(`${url}/${threadId}${query}`, options, resolve).on("error", reject).end(body)
      })
    const write = async (method: string, body?: string) => {
      const response = await send(method, "", body)
      assert(Number(response.statusCode) < 300, `Durable Streams answered ${response.statusCode}`)
      await once(response.resume(), "end")
    }

    await write("PUT")
    const events = await send("GET", "?offset=-1&live=sse")
    events.setEncoding("utf8").on("data", textReader(dataIn, onDelta))

    const unsent: Array<string> = []
    let appended = Promise.resolve()
    return {
      say: (text) => {
        if (unsent.push(text) === 1) appended = appended.then(() => write("POST", unsent.splice(0).join("")))
      },
      end: () => {
        events.destroy()
        void appended.then(() => agent.destroy())
      },
    }
  }
