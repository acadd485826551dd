/** Codex's own accounts of its work, respelled from the rollout's form into the one that the driver gets. */
import { fileURLToPath } from "node:url"
import type { NativeItem } from "@heddle/providers/codex/records"
import { isRecord } from "effect/Predicate"
import { type Changes, type Item, type Line, textsIn } from "./lines.ts"

const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())

export const commandLine = (words: ReadonlyArray<string>): string =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ")

/** A folder of another system's, which is no path here, stays a URL. */
const folderAt = (url: string): string => {
  try {
    return fileURLToPath(url)
  } catch {
    return url
  }
}

const fileChange = (id: string, status: string, changes: Changes): NativeItem => ({
  type: "fileChange",
  id,
  status,
  changes: Object.entries(changes).map(([path, { type, content, unified_diff, move_path }]) => ({
    path,
    kind: { type, ...(move_path ? { move_path } : {}) },
    diff: unified_diff ?? content ?? "",
  })),
})

/** A state is a name, or an object whose one key is the name. */
const agentState = (state: unknown) => {
  const [status, message] = (isRecord(state) ? Object.entries(state)[0] : undefined) ?? [String(state), null]
  return { status: camelCase(status), message }
}

const nativeItem = (item: Item): NativeItem | null => {
  const { id } = item
  switch (item.type) {
    case "Plan":
      return { type: "plan", id, text: item.text }
    case "AgentMessage":
      return { type: "agentMessage", id, text: textsIn(item.content).join("") }
    case "SubAgentActivity":
      // The answer has a record of its own.
      if (item.kind === "completed") return null
      return {
        type: "subAgentActivity",
        id,
        kind: item.kind,
        agentThreadId: item.agent_thread_id,
        agentPath: item.agent_path,
      }
    case "FileChange":
      return fileChange(id, item.status ?? "completed", item.changes)
    case "CommandExecution":
      return {
        type: "commandExecution",
        id,
        status: item.status,
        command: commandLine(item.command),
        cwd: folderAt(item.cwd),
        ...(item.aggregated_output ? { aggregatedOutput: item.aggregated_output } : {}),
        ...(typeof item.exit_code === "number" ? { exitCode: item.exit_code } : {}),
      }
    case "McpToolCall": {
      const { status, server, tool, result, error } = item
      const content = result?.content.map(({ type, text }) => ({ type: type ?? "", ...(text ? { text } : {}) }))
      const outcome = content ? { result: { ...result, content } } : error ? { error } : {}
      return { type: "mcpToolCall", id, status, server, tool, arguments: item.arguments, ...outcome }
    }
    case "CollabAgentToolCall":
      return {
        type: "collabAgentToolCall",
        id,
        status: item.status,
        tool: camelCase(item.tool),
        receiverThreadIds: item.receiver_thread_ids,
        agentsStates: Object.fromEntries(
          Object.entries(item.agents_states).map(([id, state]) => [id, agentState(state)]),
        ),
        ...(item.prompt ? { prompt: item.prompt } : {}),
      }
    default:
      return null
  }
}

const FINAL_ANSWER = /^Message Type: FINAL_ANSWER\n.*?^Payload:\n(.*)/ms

export const accountIn = ({ payload }: Line): NativeItem | null => {
  if (payload.type === "message_between_agents") {
    const answer = FINAL_ANSWER.exec(textsIn(payload.content).join(""))?.[1]
    if (answer === undefined) return null
    return { type: "subAgentActivity", id: "", kind: "completed", agentThreadId: "", agentPath: payload.author, answer }
  }
  if (payload.type === "item_completed") return payload.item ? nativeItem(payload.item) : null
  if (payload.type === "web_search_call") return { type: "webSearch", id: "", query: "", action: payload.action }
  if (payload.type !== "patch_apply_end" || !payload.changes) return null
  return fileChange(payload.call_id, payload.status ?? (payload.success ? "completed" : "failed"), payload.changes)
}
