import { join } from "node:path"
import * as Schema from "effect/Schema"
import { call } from "../processes/http.ts"
import type { Timed } from "../processes/timing.ts"
import { hostBesidePeers, peersFolder, versionIn } from "./install.ts"
import type { Setting, Subject, Threads } from "./subject.ts"

const Messages = Schema.Array(Schema.Struct({ role: Schema.String, text: Schema.String }))

/** LangGraph is a library, so its host times each operation inside the process. */
const threadsAt = (url: string): Threads => {
  const run = async <A>(operation: string, value: Schema.Schema<A>, input: object): Promise<Timed<A>> =>
    (await call(`${url}/${operation}`, Schema.Struct({ ms: Schema.Number, value }), input)).value
  return {
    create: async () => (await run("create", Schema.String, {})).value,
    turn: (thread, prompt) => run("turn", Schema.String, { thread, prompt }),
    fork: (thread) => run("fork", Schema.String, { thread }),
    rollback: (thread) => run("rollback", Schema.Unknown, { thread }),
    read: (thread, limit) => run("read", Messages, { thread, limit }),
  }
}

export const langGraph =
  (storage: "plain" | "delta") =>
  ({ home, modelUrl }: Setting): Subject => {
    const [host, database] = [hostBesidePeers("langgraph-host.mjs"), join(home, "langgraph.db")]
    return {
      version: versionIn(join(peersFolder, "node_modules", "@langchain", "langgraph")),
      database,
      launch: { command: process.execPath, args: [host, storage, database, modelUrl], home },
      connect: threadsAt,
    }
  }
