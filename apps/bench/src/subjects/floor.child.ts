// The least that a durable server does for the benchmarks' calls: Node's HTTP server, one small commit for each step, and
// answers from memory. It checks no token or input, and has no search index, snapshots, subscribers or recovery.
// Without a model's address, it echoes.
import { createServer, request } from "node:http"
import Sqlite from "better-sqlite3"

const [, , file, modelUrl] = process.argv

const database = new Sqlite(file)
database.exec(`
  PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
  CREATE TABLE IF NOT EXISTS events (thread TEXT, sequence INTEGER, command TEXT, body TEXT, UNIQUE (thread, sequence));
  CREATE UNIQUE INDEX IF NOT EXISTS receipts ON events (thread, command) WHERE command IS NOT NULL`)

interface Run {
  readonly id: string
  readonly parent: Run | undefined
  readonly prompt: string
  readonly reply: string
}

interface Thread {
  sequence: number
  head: Run | undefined
}

/** A command as Heddle takes it, or the end of a run. */
interface Event {
  readonly type: string
  readonly threadId: string
  readonly commandId?: string
  readonly sourceThreadId?: string
  readonly targetThreadId?: string
  readonly checkpointId?: string
  readonly text?: string
  readonly reply?: string
}

const threads = new Map<string, Thread>()
const runs = new Map<string, Run>()

const threadOf = (id: string): Thread => {
  const thread = threads.get(id) ?? { sequence: 0, head: undefined }
  threads.set(id, thread)
  return thread
}

const apply = ({ type, threadId, sourceThreadId = "", checkpointId = "", text = "", reply = "" }: Event): number => {
  const thread = threadOf(threadId)
  if (type === "thread.fork") thread.head = threadOf(sourceThreadId).head
  if (type === "checkpoint.rollback") thread.head = runs.get(checkpointId)
  if (type === "run.ended") {
    thread.head = { id: `${threadId}/${thread.sequence}`, parent: thread.head, prompt: text, reply }
    runs.set(thread.head.id, thread.head)
  }
  return ++thread.sequence
}

for (const body of database.prepare<[], string>("SELECT body FROM events ORDER BY rowid").pluck().iterate()) {
  apply(JSON.parse(body))
}

const insert = database.prepare("INSERT INTO events VALUES (?, ?, ?, ?)")
const insertAll = database.transaction((rows: ReadonlyArray<unknown>) => rows.map((row) => insert.run(row)))
let unwritten: Array<unknown> = []
let committed: Promise<unknown> = Promise.resolve()

/** Events that come in one turn of the event loop share a commit. */
const append = async (event: Event): Promise<number> => {
  const sequence = apply(event)
  if (unwritten.push([event.threadId, sequence, event.commandId ?? null, JSON.stringify(event)]) === 1) {
    committed = new Promise((resolve) =>
      setImmediate(() => {
        resolve(insertAll(unwritten))
        unwritten = []
      }),
    )
  }
  await committed
  return sequence
}

/** The newest messages up to a run, oldest first. */
const messagesOf = (head: Run | undefined, limit = Number.POSITIVE_INFINITY) => {
  const messages = []
  for (let run = head; run !== undefined && messages.length < limit; run = run.parent) {
    messages.push({ role: "assistant", content: run.reply }, { role: "user", content: run.prompt })
  }
  return messages.slice(0, limit).reverse()
}

/** A run's two messages as JSON, which is made once. */
const encodedRuns = new WeakMap<Run, Buffer>()

const requestFor = (head: Run | undefined, prompt: string): Buffer => {
  const pieces: Array<Buffer> = [Buffer.from(`${JSON.stringify({ role: "user", content: prompt })}]}`)]
  for (let run = head; run !== undefined; run = run.parent) {
    const piece = encodedRuns.get(run) ?? Buffer.from(`${JSON.stringify(messagesOf(run, 2)).slice(1, -1)},`)
    encodedRuns.set(run, piece)
    pieces.push(piece)
  }
  return Buffer.concat([Buffer.from('{"messages":['), ...pieces.reverse()])
}

const ask = (head: Run | undefined, prompt: string): Promise<string> =>
  new Promise((resolve, reject) => {
    const asking = request(`${modelUrl}/chat/completions`, { method: "POST" }, (response) => {
      let stream = ""
      response.setEncoding("utf8").on("data", (piece) => (stream += piece))
      response.on("end", () => {
        const events = stream.split("\n\n").filter((event) => event.startsWith("data: {"))
        resolve(events.map((event) => JSON.parse(event.slice("data: ".length)).choices[0].delta.content).join(""))
      })
    })
    asking.on("error", reject).end(requestFor(head, prompt))
  })

const running = new Map<string, Promise<unknown>>()

const perform = async ({ threadId, text = "" }: Event): Promise<void> => {
  const reply = modelUrl === undefined ? text : await ask(threadOf(threadId).head, text)
  await append({ type: "run.ended", threadId, text, reply })
}

/** The last page that was asked for, ready to be sent again. */
let page = { key: "", json: Buffer.alloc(0) }

const answer = async (method: string, input: Event & { readonly limit?: number }): Promise<string | Buffer> => {
  const threadId = input.targetThreadId ?? input.threadId
  const thread = threadOf(threadId)
  if (method === "/api/dispatch") {
    // A message's text is stored once, with its reply.
    const sequence = await append({ ...input, threadId, text: undefined })
    if (input.type === "message.dispatch") running.set(threadId, perform(input))
    return JSON.stringify({ threadId, sequence, runId: `${threadId}/${sequence}` })
  }
  if (method === "/api/thread.wait") {
    await running.get(threadId)
    return JSON.stringify({ headRunId: thread.head?.id })
  }
  if (method === "/api/thread.runs") {
    return JSON.stringify({ runs: [{ status: "completed", checkpointId: thread.head?.id }] })
  }
  const key = `${thread.head?.id} ${input.limit}`
  if (page.key !== key) {
    const items = messagesOf(thread.head, input.limit).map(({ role, content }) => ({
      item: { type: `${role}_message`, text: content },
    }))
    page = { key, json: Buffer.from(JSON.stringify({ items })) }
  }
  return page.json
}

const server = createServer((incoming, response) => {
  let body = ""
  incoming.setEncoding("utf8").on("data", (piece) => (body += piece))
  incoming.on("end", async () => response.end(await answer(incoming.url ?? "", JSON.parse(body))))
}).listen(0, "127.0.0.1", () => {
  const address = server.address()
  if (typeof address === "object") console.log(`http://127.0.0.1:${address?.port}`)
})
