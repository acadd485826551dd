// An ACP agent with no model. It answers with the prompts that its session holds, which it keeps in a folder.
import { randomUUID } from "node:crypto"
import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"

const {
  folder,
  name = "Fake",
  offers = {},
  commands = [],
  protocolVersion = 1,
  fails = {},
} = JSON.parse(process.argv[2])

const send = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }))
const update = (sessionId, update) => send({ method: "session/update", params: { sessionId, update } })
const say = (sessionId, text) =>
  update(sessionId, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } })
const read = (sessionId) => JSON.parse(readFileSync(join(folder, sessionId), "utf8"))
const write = (sessionId, prompts) => writeFileSync(join(folder, sessionId), JSON.stringify(prompts))

const open = (sessionId, prompts) => {
  write(sessionId, prompts)
  const availableCommands = commands.map((name) => ({ name, description: "" }))
  update(sessionId, { sessionUpdate: "available_commands_update", availableCommands })
  for (const prompt of prompts) say(sessionId, `replayed ${prompt}`)
  return { sessionId }
}

let cancel = null
const tricks = {
  "!exit": () => new Promise(() => process.stderr.write("out of cheese", () => process.exit(3))),
  // It misses the first cancel, as an agent does that has not begun the turn.
  "!deaf": (sessionId) =>
    new Promise((resolve) => {
      say(sessionId, "working")
      cancel = () => (cancel = () => resolve({ stopReason: "cancelled" }))
    }),
  "!noise": (sessionId) => {
    console.log("not JSON")
    update(sessionId, { sessionUpdate: "from_the_future" })
    say("another session", "not ours")
    say(sessionId, "heard")
    return { stopReason: "max_tokens" }
  },
  "!garbled": (sessionId) => {
    update(sessionId, { sessionUpdate: "agent_message_chunk", content: 7 })
    return { stopReason: "end_turn" }
  },
  "!misshapen": () => ({ stopReason: 7 }),
  "/compact": (sessionId) => {
    write(sessionId, ["the gist"])
    const summary = [{ type: "text", text: "the gist" }]
    update(sessionId, { sessionUpdate: "compaction_update", compactionId: "c", status: "completed", summary })
    say(sessionId, "Compacted.")
    return { stopReason: "end_turn" }
  },
}
tricks["!overflow"] = tricks["/compact"]

const methods = {
  initialize: () => ({
    protocolVersion,
    agentInfo: { name, version: "1.2.3" },
    agentCapabilities: offers,
    authMethods: [{ id: "login", name: "Login", description: "Run `fake login`" }],
  }),
  "session/new": () => open(randomUUID(), []),
  "session/load": ({ sessionId }) => open(sessionId, read(sessionId)),
  "session/fork": ({ sessionId }) => open(randomUUID(), read(sessionId)),
  "session/delete": ({ sessionId }) => rmSync(join(folder, sessionId)) ?? {},
  "session/prompt": ({ sessionId, prompt }) => {
    const text = prompt.map(({ text }) => text).join("\n")
    if (text in tricks) return tricks[text](sessionId)
    write(sessionId, [...read(sessionId), text])
    say(sessionId, read(sessionId).join(" | "))
    return { stopReason: "end_turn" }
  },
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line)
  if (method === undefined) return
  if (method === "session/cancel") return cancel?.()
  if (method in fails) return send({ id, error: { code: fails[method], message: "No", data: params } })
  try {
    send({ id, result: await methods[method](params) })
  } catch (error) {
    send({ id, error: { code: -32603, message: error.message } })
  }
})
