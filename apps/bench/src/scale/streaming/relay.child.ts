// The least that any server does: for each WebSocket, it asks the model for a reply and passes on every delta.
import { request } from "node:http"
import { type WebSocket, WebSocketServer } from "ws"
import { deltaReader } from "./events.ts"

const [, , modelUrl] = process.argv

const relay = (socket: WebSocket, threadId: string): void => {
  const read = deltaReader((delta) => socket.send(JSON.stringify(delta)))
  const asking = request(`${modelUrl}/chat/completions`, { method: "POST" }, (reply) =>
    reply.setEncoding("utf8").on("data", read),
  )
  asking.end(JSON.stringify({ messages: [{ role: "user", content: threadId }] }))
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () => {
  const address = server.address()
  if (typeof address === "object") console.log(`http://127.0.0.1:${address?.port}`)
})
server.on("connection", (socket) => socket.once("message", (threadId) => relay(socket, String(threadId))))
