// The floor for a delta: a relay that does the three things which Heddle cannot leave out. It reads the model with
// Node's `fetch`, saves what has streamed once a second in a durable commit, and takes an acknowledgement of each chunk.
import Sqlite from "better-sqlite3"
import { type WebSocket, WebSocketServer } from "ws"
import { deltaReader } from "./events.ts"

const [, , modelUrl, file] = process.argv

/** As Heddle does, it spreads the saves of a second over this many commits. */
const COMMITS_A_SECOND = 20

const database = new Sqlite(file)
database.exec(`
  PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
  CREATE TABLE partials (thread TEXT, text TEXT)`)
const insert = database.prepare("INSERT INTO partials VALUES (?, ?)")

const replies: Array<{ readonly threadId: string; unsaved: string }> = []
let commits = 0

const saveSome = database.transaction(() => {
  const turn = commits++ % COMMITS_A_SECOND
  for (const reply of replies.filter(({ unsaved }, index) => index % COMMITS_A_SECOND === turn && unsaved !== "")) {
    insert.run(reply.threadId, reply.unsaved)
    reply.unsaved = ""
  }
})
setInterval(saveSome, 1000 / COMMITS_A_SECOND)

const relay = async (socket: WebSocket, threadId: string): Promise<void> => {
  const reply = { threadId, unsaved: "" }
  replies.push(reply)
  const read = deltaReader((delta) => {
    reply.unsaved += delta.text
    socket.send(JSON.stringify(delta))
  })
  socket.on("message", (acknowledgement) => JSON.parse(String(acknowledgement)))
  const body = JSON.stringify({ messages: [{ role: "user", content: threadId }] })
  const response = await fetch(`${modelUrl}/chat/completions`, { method: "POST", body })
  const utf8 = new TextDecoder()
  const reader = response.body?.getReader()
  for (let next = await reader?.read(); next?.value !== undefined; next = await reader?.read()) {
    read(utf8.decode(next.value, { stream: true }))
  }
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () => {
  const address = server.address()
  if (typeof address === "object") console.log(`http://127.0.0.1:${address?.port}`)
})
server.on("connection", (socket) => socket.once("message", (threadId) => relay(socket, String(threadId))))
