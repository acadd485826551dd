import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Schema from "effect/Schema"
import { call } from "../processes/http.ts"
import type { Timed } from "../processes/timing.ts"
import type { Message } from "../workload/conversation.ts"
import { MODELS } from "../workload/model.ts"
import { createRepository } from "../workload/repository.ts"
import { opencodeFolder, versionIn } from "./install.ts"
import type { Setting, Subject, Threads } from "./subject.ts"

const PASSWORD = "made-up-password-for-the-benchmark"

const Created = Schema.Struct({ data: Schema.Struct({ id: Schema.String }) })
const Text = Schema.optional(Schema.String)
const Entry = Schema.Struct({
  type: Schema.String,
  text: Text,
  content: Schema.optional(Schema.Array(Schema.Struct({ text: Text }))),
  snapshot: Schema.optional(Schema.Struct({ start: Text, end: Text })),
})
const Entries = Schema.Struct({ data: Schema.Array(Entry) })

/** Each turn ends with a third entry, which says that the session is idle. */
const ENTRIES_PER_MESSAGE = 1.5

const messagesIn = (entries: ReadonlyArray<typeof Entry.Type>): ReadonlyArray<Message> =>
  entries
    .filter(({ type }) => type !== "idle")
    .map(({ type, text, content = [] }) => ({ role: type, text: text ?? content.map((part) => part.text).join("") }))

const threadsAt = (url: string): Threads => {
  const api = <A, I>(path: string, answer: Schema.Schema<A, I>, body?: object): Promise<Timed<A>> =>
    call(`${url}/api/${path}`, answer, body, { authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}` })
  const lastPrompts = new Map<string, string>()

  return {
    // With a title, it does not ask the model for one.
    create: async () => (await api("session", Created, { title: "Benchmark" })).value.data.id,
    turn: async (session, text) => {
      const sent = await api(`session/${session}/prompt`, Created, { text })
      const ended = await api(`experimental/session/${session}/wait`, Schema.Null, {})
      const reply = await api(`session/${session}/message?type=assistant&limit=1`, Entries)
      if (!reply.value.data[0]?.snapshot?.end) throw new Error("opencode took no snapshot in a turn.")
      lastPrompts.set(session, sent.value.data.id)
      return { ms: sent.ms + ended.ms + reply.ms, value: messagesIn(reply.value.data)[0]?.text ?? "" }
    },
    fork: async (session) => {
      const { ms, value } = await api(`session/${session}/fork`, Created, {})
      return { ms, value: value.data.id }
    },
    rollback: (session) =>
      api(`session/${session}/revert/stage`, Schema.Unknown, { messageID: lastPrompts.get(session), files: false }),
    read: async (session, limit) => {
      // A page has at most 200 entries, newest first. The context has all of them, oldest first.
      const path = limit === undefined ? "context" : `message?limit=${limit * ENTRIES_PER_MESSAGE}`
      const { ms, value } = await api(`session/${session}/${path}`, Entries)
      return { ms, value: messagesIn(limit === undefined ? value.data : value.data.toReversed()) }
    },
  }
}

/** Turns off what would reach the network or start other programs. Snapshots stay on. */
const configure = ({ home, modelUrl }: Setting): void => {
  const folder = join(home, ".config", "opencode")
  const settings = { baseURL: modelUrl, apiKey: "made-up" }
  const config = {
    providers: { bench: { package: "@opencode/ai/providers/openai-compatible", settings, models: MODELS } },
    model: "bench/scripted",
    share: "disabled",
    update: "disable",
    formatter: false,
    lsp: false,
  }
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, "opencode.json"), JSON.stringify(config))
}

const OFFLINE = {
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_CLAUDE_CODE: "1",
  OPENCODE_DISABLE_FREE_MODELS: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
}

export const opencode = (setting: Setting): Subject => {
  const { home } = setting
  configure(setting)
  return {
    version: versionIn(opencodeFolder),
    database: join(home, ".local", "share", "opencode", "opencode.db"),
    launch: {
      command: join(opencodeFolder, "bin", "opencode"),
      args: ["serve", "--hostname", "127.0.0.1", "--port", "0"],
      home,
      cwd: createRepository(home),
      env: { ...OFFLINE, OPENCODE_PASSWORD: PASSWORD },
    },
    connect: threadsAt,
  }
}
