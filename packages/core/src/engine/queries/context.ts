import {
  type ContextPart,
  type HeddleError,
  type Input,
  type Item,
  NotSupported,
  type StorageFailed,
  type ThreadContext,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { assistantText } from "../../history/messages.ts"
import { readBack } from "../../history/path.ts"
import { historyOf } from "../../history/reader.ts"
import { reportOf } from "../../merge/delivery.ts"
import type { History, SessionSettings } from "../../provider/port.ts"
import { contextPart } from "../../provider/tokens.ts"
import { Database } from "../../store/Database.ts"
import { requireThread } from "../../store/threads.ts"
import { folderOf } from "../../workspace/folders.ts"
import { requireProvider } from "../providers.ts"
import type { Registry } from "../Registry.ts"
import { sessionSettings } from "../runs/session.ts"
import { Settings } from "../Settings.ts"

const partsOf = (item: Item, position: number): ReadonlyArray<ContextPart> => {
  if (item.type === "user_message") return [contextPart("user", position, item.text)]
  if (item.type === "handoff") return reportOf(item).map((text) => contextPart("user", position, text))
  if (item.type === "compaction")
    return item.status === "completed" ? [contextPart("summary", position, item.summary ?? "")] : []
  const text = assistantText(item)
  return text === "" ? [] : [contextPart(item.type === "assistant_message" ? "assistant" : "tool_call", position, text)]
}

/** All that can be said of an agent program's context: what the thread shows since its last compaction. */
const partsSinceCompaction = (history: History): Effect.Effect<ReadonlyArray<ContextPart>, StorageFailed> =>
  Effect.gen(function* () {
    const newestFirst: Array<ContextPart> = []
    yield* readBack(history, { start: 0, end: yield* history.length }, ({ item, position }) => {
      newestFirst.push(...partsOf(item, position))
      return newestFirst.at(-1)?.kind !== "summary"
    })
    return newestFirst.reverse()
  })

/** What the thread's next session would be opened with. */
export const nextSettings = (thread: ThreadState): Effect.Effect<SessionSettings, never, Settings> =>
  Effect.map(Settings, ({ shared, mcpServers }) => ({
    ...sessionSettings(thread, folderOf(shared, thread)),
    mcpServers: mcpServers.map(({ server }) => server).filter(({ name }) => thread.settings.mcpServers.includes(name)),
  }))

export const getContext = ({
  threadId,
}: Input<"thread.context">): Effect.Effect<ThreadContext, HeddleError, Database | Registry | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const thread = yield* read(requireThread(threadId))
    const { instanceId, model = null } = thread.settings.modelSelection
    const { describeContext } = yield* requireProvider(instanceId)
    const history = historyOf(read, Effect.succeed(thread))

    if (describeContext === undefined) {
      const parts = yield* partsSinceCompaction(history)
      const used = parts.reduce((total, { tokens }) => total + tokens, 0)
      return { instanceId, model, source: "thread", used, usable: null, estimated: true, parts }
    }
    const described = yield* describeContext(history, yield* nextSettings(thread)).pipe(
      Effect.catchTag("ModelNotUsable", ({ message }) => new NotSupported({ field: "modelSelection.model", message })),
    )
    return { instanceId, source: "request", ...described }
  })
