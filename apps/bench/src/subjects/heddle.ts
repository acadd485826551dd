import { randomUUID } from "node:crypto"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Schema from "effect/Schema"
import { call } from "../processes/http.ts"
import { root } from "../processes/paths.ts"
import type { Timed } from "../processes/timing.ts"
import { MODELS } from "../workload/model.ts"
import { createRepository } from "../workload/repository.ts"
import { versionIn } from "./install.ts"
import type { Setting, Subject, Threads } from "./subject.ts"

const TOKEN = "made-up-token-for-the-benchmark"
const LARGEST_PAGE = 25_000

const Item = Schema.Struct({ type: Schema.String, text: Schema.optional(Schema.String) })
const Page = Schema.Struct({ items: Schema.Array(Schema.Struct({ item: Item })) })
const Run = Schema.Struct({ status: Schema.Literal("completed"), checkpointId: Schema.String })
const Runs = Schema.Struct({ runs: Schema.Tuple(Run) })

export const threadsAt = (url: string, worktreePath: string): Threads => {
  const api = <A, I>(method: string, answer: Schema.Schema<A, I>, body: object): Promise<Timed<A>> =>
    call(`${url}/api/${method}`, answer, body, { authorization: `Bearer ${TOKEN}` })
  const dispatch = (type: string, fields: object): Promise<Timed<unknown>> =>
    api("dispatch", Schema.Unknown, { type, commandId: randomUUID(), ...fields })

  const read: Threads["read"] = async (threadId, limit = LARGEST_PAGE) => {
    const { ms, value } = await api("thread.items", Page, { threadId, limit })
    // Any other item fails the checks, such as the notice that a checkpoint has no files.
    const items = value.items.map(({ item }) => item).filter(({ type }) => type !== "fork")
    return { ms, value: items.map(({ type, text = "" }) => ({ role: type.replace("_message", ""), text })) }
  }

  /** The checkpoints of the turns that each thread shows. */
  const paths = new Map<string, ReadonlyArray<string>>()

  return {
    read,
    create: async () => {
      const threadId = randomUUID()
      const modelSelection = { instanceId: "model", model: "scripted" }
      await dispatch("thread.create", { threadId, title: "Benchmark", modelSelection, worktreePath })
      return threadId
    },
    turn: async (threadId, text) => {
      const sent = await dispatch("message.dispatch", { threadId, text })
      const ended = await api("thread.wait", Schema.Unknown, { threadId })
      const reply = await read(threadId, 1)

      const [run] = (await api("thread.runs", Runs, { threadId, limit: 1 })).value.runs
      paths.set(threadId, [...(paths.get(threadId) ?? []), run.checkpointId])
      return { ms: sent.ms + ended.ms + reply.ms, value: reply.value[0]?.text ?? "" }
    },
    fork: async (sourceThreadId) => {
      const targetThreadId = randomUUID()
      const { ms } = await dispatch("thread.fork", { sourceThreadId, targetThreadId })
      return { ms, value: targetThreadId }
    },
    rollback: (threadId) => {
      const path = paths.get(threadId)?.slice(0, -1) ?? []
      paths.set(threadId, path)
      return dispatch("checkpoint.rollback", { threadId, checkpointId: path.at(-1), restoreFiles: false })
    },
  }
}

/** The built server. Its only setting is where the model is. */
export const heddle = ({ home, modelUrl }: Setting): Subject => {
  const [data, config] = [join(home, "data"), join(home, "config.json")]
  const repository = createRepository(home)
  const model = { driver: "openai", baseUrl: modelUrl, models: MODELS }
  writeFileSync(config, JSON.stringify({ providers: { model } }))

  return {
    version: versionIn(root),
    database: join(data, "heddle.db"),
    launch: {
      command: process.execPath,
      // Node's own options are handed on, so that --cpu-prof profiles the server.
      args: [
        ...process.execArgv,
        join(root, "dist", "heddle.js"),
        "serve",
        "--data",
        data,
        "--config",
        config,
        "--port",
        "0",
      ],
      home,
      env: { HEDDLE_TOKEN: TOKEN },
    },
    connect: (url) => threadsAt(url, repository),
  }
}
