// An ACP agent with no model. It answers with the prompts that its session holds, which it keeps in a folder.
import { randomUUID } from "node:crypto"
import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout } from "node:timers/promises"

const {
  folder,
  name = "Fake",
  offers = {},
  commands = [],
  protocolVersion = 1,
  fails = {},
  /** What a session can be set to. */
  offer = {},
  /** The options that it will not change. */
  fixed = [],
  needsLogin = false,
  replaysLate = false,
} = JSON.parse(process.argv[2])

const send = (frame) => console.log(JSON.stringify({ jsonrpc: "2.0", ...frame }))
const update = (sessionId, update) => send({ method: "session/update", params: { sessionId, update } })
const say = (sessionId, text) =>
  update(sessionId, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } })
const read = (sessionId) => JSON.parse(readFileSync(join(folder, sessionId), "utf8"))
const write = (sessionId, prompts) => writeFileSync(join(folder, sessionId), JSON.stringify(prompts))

/** What the client has set, which `!settings` tells. */
const settings = {}
const set = (name, value) => {
  settings[name] = value
  return {}
}

const answers = new Map()
const ask = (method, params) =>
  new Promise((resolve) => {
    const id = `request ${answers.size}`
    answers.set(id, resolve)
    send({ id, method, params })
  })

const replay = async (sessionId, prompts) => {
  for (const prompt of prompts) {
    if (replaysLate) await setTimeout(40)
    say(sessionId, `replayed ${prompt}`)
  }
}
let replaying = Promise.resolve()

const open = (sessionId, prompts, { systemPrompt }) => {
  if (needsLogin && settings.login === undefined) throw Object.assign(new Error("Log in"), { code: -32000 })
  set("systemPrompt", systemPrompt)
  write(sessionId, prompts)
  const availableCommands = commands.map((name) => ({ name, description: "" }))
  update(sessionId, { sessionUpdate: "available_commands_update", availableCommands })
  replaying = replay(sessionId, prompts)
  return { sessionId, ...offer }
}

let cancel = null
const tricks = {
  "!settings": (sessionId) => {
    say(sessionId, JSON.stringify(settings))
    return { stopReason: "end_turn", _meta: { quota: { token_count: { input_tokens: 30, output_tokens: 4 } } } }
  },
  "!form": async (sessionId) => {
    const properties = {
      colour: { type: "string", oneOf: [{ const: "#f00", title: "Red" }] },
      count: { type: "integer", title: "Count", minimum: 1 },
      sides: { type: "array", items: { type: "string", enum: ["left", "right"] } },
      sure: { type: "boolean" },
      remark: { type: "string" },
    }
    const requestedSchema = { properties, required: ["count"] }
    const answer = await ask("elicitation/create", { sessionId, mode: "form", message: "Paint?", requestedSchema })
    say(sessionId, JSON.stringify(answer))
    return { stopReason: "end_turn" }
  },
  "!unasked": (sessionId) =>
    new Promise((resolve) => {
      const done = (toolCallId, fields) =>
        update(sessionId, { sessionUpdate: "tool_call", toolCallId, status: "completed", ...fields })
      for (const command of ["ls", "rm a.txt"]) done(command, { kind: "execute", rawInput: { command } })
      done("edit", { kind: "edit", locations: [{ path: "b.txt" }] })
      cancel = () => resolve({ stopReason: "cancelled" })
    }),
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
  authenticate: ({ methodId }) => set("login", methodId),
  "session/new": (params) => open(randomUUID(), [], params),
  "session/load": (params) => open(params.sessionId, read(params.sessionId), params),
  "session/fork": (params) => open(randomUUID(), read(params.sessionId), params),
  "session/set_mode": ({ modeId }) => set("mode", modeId),
  "session/set_model": ({ modelId }) => set("model", modelId),
  "session/set_config_option": ({ configId, value }) =>
    fixed.includes(configId) ? { configOptions: offer.configOptions } : set(configId, value),
  "session/delete": ({ sessionId }) => rmSync(join(folder, sessionId)) ?? {},
  "session/prompt": async ({ sessionId, prompt }) => {
    await replaying
    const text = prompt.map(({ text }) => text).join("\n")
    if (text.endsWith("!settings")) return tricks["!settings"](sessionId)
    if (text in tricks) return tricks[text](sessionId)
    write(sessionId, [...read(sessionId), text])
    say(sessionId, read(sessionId).join(" | "))
    return { stopReason: "end_turn" }
  },
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line)
  if (method === undefined) return answers.get(id)?.(result)
  if (method === "session/cancel") return cancel?.()
  if (method in fails) return send({ id, error: { code: fails[method], message: "No", data: params } })
  try {
    send({ id, result: await methods[method](params) })
  } catch (error) {
    send({ id, error: { code: error.code === -32000 ? -32000 : -32603, message: error.message } })
  }
})
