import { isAbsolute, relative, sep } from "node:path"
import type { FileChange, ItemStatus } from "@heddle/contracts"
import { mcpToolName, type ProviderItem } from "@heddle/core"
import { unifiedDiff } from "@heddle/core/diff"
import type { NativeItem, PatchedFile, ThreadMessage } from "./frames.ts"

/** Relative to the thread's folder if it is inside it. */
const shownPath = (path: string, cwd: string): string => {
  const inside = isAbsolute(path) ? relative(cwd, path) : path
  return inside.split(sep)[0] === ".." ? path : inside
}

/** For an added or deleted file, Codex gives the content in place of a diff. */
const fileChanges = ({ path: nativePath, kind, diff }: PatchedFile, cwd: string): ReadonlyArray<FileChange> => {
  const path = shownPath(nativePath, cwd)
  if (kind.type === "add") {
    return [{ path, kind: "added", diff: `--- /dev/null\n+++ b/${path}\n${unifiedDiff("", diff)}` }]
  }
  if (kind.type === "delete") {
    return [{ path, kind: "deleted", diff: `--- a/${path}\n+++ /dev/null\n${unifiedDiff(diff, "")}` }]
  }
  if (kind.move_path === undefined) return [{ path, kind: "modified", diff: `--- a/${path}\n+++ b/${path}\n${diff}` }]
  const target = shownPath(kind.move_path, cwd)
  const hunks = diff.replace(/\n\nMoved to: .*$/, "")
  return [
    { path, kind: "deleted" },
    { path: target, kind: "added", diff: `--- a/${path}\n+++ b/${target}\n${hunks}` },
  ]
}

export const PARAGRAPH_BREAK = "\n\n"

const json = (value: unknown): string | null => (value === undefined ? null : JSON.stringify(value))

const mcpOutput = ({ result, error }: Extract<NativeItem, { type: "mcpToolCall" }>): string | null => {
  if (result === undefined) return error?.message ?? null
  if (result.content.length === 0) return json(result.structuredContent)
  return result.content.map(({ type, text }) => text ?? `[${type}]`).join("\n")
}

/** The newer calls to subagents, under the names of the older ones. `agentAnswer` is a subagent's answer arriving. */
const AGENT_CALLS: Readonly<Record<string, string>> = {
  started: "spawnAgent",
  interacted: "sendInput",
  interrupted: "interruptAgent",
  completed: "agentAnswer",
}

/** Null for what the thread does not show: the prompt is there already, and hooks are Codex's own. */
export const toItem = (item: NativeItem, cwd: string): ProviderItem | null => {
  switch (item.type) {
    case "userMessage":
    case "hookPrompt":
    case "contextCompaction":
      return null
    case "agentMessage":
      return { type: "assistant_message", text: item.text }
    case "plan":
      return { type: "plan", text: item.text }
    case "reasoning":
      return { type: "reasoning", text: (item.summary.length > 0 ? item.summary : item.content).join(PARAGRAPH_BREAK) }
    case "commandExecution":
      return {
        type: "tool_call",
        name: "shell",
        input: { command: item.command, cwd: item.cwd },
        output: item.aggregatedOutput ?? (item.exitCode === undefined ? null : ""),
        ...(item.exitCode === undefined ? {} : { exitCode: item.exitCode }),
      }
    case "fileChange":
      return { type: "file_change", changes: item.changes.flatMap((file) => fileChanges(file, cwd)) }
    case "mcpToolCall":
      return {
        type: "tool_call",
        name: mcpToolName(item.server, item.tool),
        input: item.arguments,
        output: mcpOutput(item),
      }
    case "webSearch":
      return {
        type: "tool_call",
        name: "web_search",
        input: item.action ?? { query: item.query },
        output: json(item.results),
      }
    case "collabAgentToolCall":
      return {
        type: "tool_call",
        name: item.tool,
        input: { prompt: item.prompt ?? null, agents: item.receiverThreadIds },
        output: item.status === "inProgress" ? null : json(item.agentsStates),
      }
    case "subAgentActivity":
      // The task itself is encrypted.
      return {
        type: "tool_call",
        name: AGENT_CALLS[item.kind] ?? item.kind,
        input: { agent: item.agentPath },
        output: item.answer ?? "",
      }
    case "other": {
      // A result can be a whole image. As output it goes into a blob; as input it would stay inline.
      const { startedAtMs: _start, completedAtMs: _end, status: _status, result, ...input } = item.fields
      return { type: "tool_call", name: item.name, input, output: typeof result === "string" ? result : json(result) }
    }
  }
}

/** The status of an item that Codex has completed. */
export const finalStatus = (item: NativeItem): ItemStatus => {
  const status = item.type === "other" ? item.fields.status : "status" in item ? item.status : undefined
  return status === "failed" || status === "declined" || status === "interrupted" ? status : "completed"
}

/** The sub-agents that a message names. Each is a native thread of its own. */
export const subAgentsOf = (
  message: ThreadMessage,
): ReadonlyArray<{ readonly threadId: string; readonly model: string | undefined }> => {
  if (message.method !== "item/started" && message.method !== "item/completed") return []
  const { item } = message.params
  if (item.type === "subAgentActivity") return [{ threadId: item.agentThreadId, model: item.model }]
  if (item.type !== "collabAgentToolCall") return []
  return item.receiverThreadIds.map((threadId) => ({ threadId, model: item.model }))
}
