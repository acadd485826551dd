import { type FileChange, type ItemStatus, type TokenUsage, tokenUsage } from "@heddle/contracts"
import type { ProviderItem } from "@heddle/core"
import type { Report } from "../report.ts"
import { type NativeItem, type Notification, type Tokens, UNREPORTED_CALL, type UnreportedCall } from "./frames.ts"
import { finalStatus, PARAGRAPH_BREAK, subAgentsOf, toItem } from "./items.ts"
import { isScript, Scripts } from "./scripts.ts"
import { unreportedItem } from "./unreported.ts"

/** What outlives a run, for each native thread of a session: its own, and those of its sub-agents. */
export interface Meter {
  readonly model: string | null
  /** Codex's running total, which tells a new usage report from a repeated one. */
  totalTokens: number
  /** What the thread held after its newest request or compaction, and the model's window. */
  used?: number | undefined
  window?: number | undefined
}

export interface TurnContext {
  readonly threadId: string
  readonly cwd: string
  readonly trigger: "manual" | "auto"
  readonly meters: Map<string, Meter>
}

type StreamedType = "assistant_message" | "reasoning" | "plan"

export const REPLIES: ReadonlySet<string> = new Set(["agentMessage", "plan"])
const HEARTBEAT: ReadonlyArray<Report> = [{ type: "heartbeat" }]
/** Only for a command that Codex never completes. A completed one comes with its output. */
const PARTIAL_OUTPUT_CHARS = 64_000
const STILL_RUNNING = "[still running in the background when the turn ended]"

const isStreamed = (item: ProviderItem): item is Extract<ProviderItem, { type: StreamedType }> =>
  item.type === "assistant_message" || item.type === "reasoning" || item.type === "plan"

/** The model sleeps, or waits for its subagents. What changes meanwhile is no work of this call's. */
const onlyWaits = (native: NativeItem): boolean =>
  native.type === "other" ? native.name === "sleep" : native.type === "collabAgentToolCall" && native.tool === "wait"

export const tokensIn = (request: Tokens): TokenUsage =>
  tokenUsage({
    input: request.inputTokens - request.cachedInputTokens - (request.cacheWriteInputTokens ?? 0),
    cacheRead: request.cachedInputTokens,
    cacheWrite: request.cacheWriteInputTokens,
    output: request.outputTokens,
    reasoning: request.reasoningOutputTokens,
  })

const finish = (key: string, item: ProviderItem, status: ItemStatus = "completed"): Report => ({
  type: "finish",
  key,
  item,
  status,
})

/** Turns the notifications of one turn into reports. It has no effect but on itself and the meters. */
export class TurnTranslator {
  private readonly context: TurnContext
  private readonly streams = new Map<string, { readonly type: StreamedType; text: string; part: number }>()
  private readonly tools = new Map<string, ProviderItem>()
  private readonly patches = new Map<string, ReadonlyArray<FileChange>>()
  private compaction: { tokensBefore?: number } | null = null
  private readonly scripts = new Scripts()
  /** By native thread: the model that answers in place of its own, and its newest reply. */
  private readonly reroutedTo = new Map<string, string>()
  private readonly replies = new Map<string, string>()
  /** Whether the newest item is a whole reply, so that no call waits for another request. */
  private answered = false
  private planUpdates = 0

  constructor(context: TurnContext) {
    this.context = context
  }

  /** What an open patch, a sub-agent's too, would change. */
  changesOf(itemId: string): ReadonlyArray<FileChange> {
    return this.patches.get(itemId) ?? []
  }

  translate(message: Notification): ReadonlyArray<Report> {
    this.remember(message)
    if (message.method === "thread/tokenUsage/updated") {
      return this.usage(message.params.threadId, message.params.tokenUsage)
    }
    // A sub-agent's items have a translator of their own.
    if (message.params.threadId !== this.context.threadId) return HEARTBEAT

    switch (message.method) {
      case "item/started":
        return this.started(message.params.item)
      case "item/completed":
        return this.completed(message.params.item)
      case UNREPORTED_CALL:
        return this.unreported(message.params.call)
      case "item/agentMessage/delta":
        return this.stream("assistant_message", message.params, 0)
      case "item/plan/delta":
        return this.stream("plan", message.params, 0)
      case "item/reasoning/summaryTextDelta":
        return this.stream("reasoning", message.params, message.params.summaryIndex)
      case "item/reasoning/textDelta":
        return this.stream("reasoning", message.params, message.params.contentIndex)
      case "item/commandExecution/outputDelta": {
        const { itemId, delta } = message.params
        const tool = this.tools.get(itemId)
        if (tool?.type === "tool_call") {
          this.tools.set(itemId, { ...tool, output: `${tool.output ?? ""}${delta}`.slice(-PARTIAL_OUTPUT_CHARS) })
        }
        return HEARTBEAT
      }
      case "turn/plan/updated": {
        const steps = message.params.plan.map(({ step, status }) => ({
          text: step,
          status: status === "inProgress" ? "in_progress" : status,
        }))
        this.planUpdates += 1
        const plan: ProviderItem = { type: "plan", text: message.params.explanation ?? "", steps }
        this.scripts.began(plan)
        return [finish(`steps:${message.params.turnId}:${this.planUpdates}`, plan)]
      }
      case "model/rerouted": {
        const { turnId, fromModel, toModel } = message.params
        const text = `The server had ${toModel} answer in place of ${fromModel}.`
        return [finish(`rerouted:${turnId}:${toModel}`, { type: "notice", code: "model_changed", text })]
      }
      case "error": {
        const { error, willRetry } = message.params
        if (!willRetry) return HEARTBEAT
        const attempt = /(\d+)\/\d+/.exec(error.message)?.[1]
        const activity = {
          status: "retrying",
          message: error.additionalDetails ?? error.message,
          ...(attempt === undefined ? {} : { attempt: Number(attempt) }),
        }
        return [...this.cutOff(), { type: "activity", activity }]
      }
      case "turn/completed":
        return [...this.cutOff(), ...this.abandonTools(message.params.turn.status === "completed")]
      default:
        return HEARTBEAT
    }
  }

  private remember(message: Notification): void {
    const { meters, cwd } = this.context
    const from = message.params.threadId
    // Only the call that starts a subagent names its model, which is by default that of its parent.
    for (const { threadId, model } of subAgentsOf(message)) {
      if (meters.has(threadId)) continue
      meters.set(threadId, { model: model || (meters.get(from)?.model ?? null), totalTokens: 0 })
    }
    if (from === this.context.threadId && "item" in message.params) {
      this.answered = message.method === "item/completed" && REPLIES.has(message.params.item.type)
    }
    if (message.method === "model/rerouted") this.reroutedTo.set(from, message.params.toModel)
    if (message.method === "item/completed" && message.params.item.type === "agentMessage") {
      this.replies.set(from, message.params.item.text)
    }
    if (message.method === "item/completed") this.patches.delete(message.params.item.id)
    if (message.method === "item/started" && message.params.item.type === "fileChange") {
      const item = toItem(message.params.item, cwd)
      if (item?.type === "file_change") this.patches.set(message.params.item.id, item.changes)
    }
  }

  private compactionItem(): ProviderItem {
    return { type: "compaction", trigger: this.context.trigger, strategy: "native", summary: null, ...this.compaction }
  }

  private started(native: NativeItem): ReadonlyArray<Report> {
    if (native.type === "contextCompaction") {
      this.compaction = {}
      return [
        { type: "start", key: native.id, item: this.compactionItem() },
        { type: "activity", activity: { status: "compacting", message: "Codex is compacting the conversation" } },
      ]
    }
    const item = toItem(native, this.context.cwd)
    // Text opens with its first delta, since much reasoning has no text at all.
    if (item === null || isStreamed(item)) return HEARTBEAT
    this.tools.set(native.id, item)
    this.scripts.began(item)
    const start: Report = { type: "start", key: native.id, item }
    return onlyWaits(native) ? [start, { type: "detach", key: native.id }] : [start]
  }

  private completed(native: NativeItem): ReadonlyArray<Report> {
    if (native.type === "contextCompaction") {
      const item = this.compactionItem()
      this.compaction = null
      return [finish(native.id, item)]
    }
    const answer =
      native.type === "subAgentActivity" && native.kind === "completed" && this.replies.get(native.agentThreadId)
    const item = toItem(answer ? { ...native, answer } : native, this.context.cwd)
    this.tools.delete(native.id)
    const streamed = this.streams.delete(native.id)
    if (item === null || (isStreamed(item) && item.text === "" && !streamed)) return HEARTBEAT
    this.scripts.ended(item, finalStatus(native))
    return [finish(native.id, item, finalStatus(native))]
  }

  /** A call that ends with no start counts as having been at work since the one before it. A script alone writes nothing. */
  private unreported(call: UnreportedCall): ReadonlyArray<Report> {
    const { item, status } = unreportedItem(call, this.context.cwd)
    const addition = isScript(call) ? this.scripts.additionOf(call) : "unreported_command"
    if (addition === "nothing") return HEARTBEAT
    const end = finish(call.id, item, status)
    return addition === "output" ? [{ type: "start", key: call.id, item }, end] : [end]
  }

  private stream(
    type: StreamedType,
    { itemId: key, delta }: { readonly itemId: string; readonly delta: string },
    part: number,
  ): ReadonlyArray<Report> {
    const open = this.streams.get(key)
    if (open === undefined) {
      this.streams.set(key, { type, text: delta, part })
      return [
        { type: "start", key, item: { type, text: "" } },
        { type: "delta", key, text: delta },
      ]
    }
    const text = part === open.part ? delta : PARAGRAPH_BREAK + delta
    open.text += text
    open.part = part
    return [{ type: "delta", key, text }]
  }

  /** Codex keeps only whole messages in its history. A steer ends the one that is streaming. */
  cutOff(): ReadonlyArray<Report> {
    const open = [...this.streams]
    this.streams.clear()
    const reports = open.map(([key, { type, text }]) => finish(key, { type, text }, "interrupted"))
    const reply = open.find(([, { type }]) => type !== "reasoning")
    if (reply === undefined) return reports
    const text = "This reply was cut off. Codex does not keep it, so the model will not see it in later turns."
    return [...reports, finish(`cut-off:${reply[0]}`, { type: "notice", code: "reply_cut_off", text })]
  }

  private abandonTools(turnCompleted: boolean): ReadonlyArray<Report> {
    return Array.from(this.tools, ([key, item]) =>
      turnCompleted && item.type === "tool_call"
        ? finish(key, { ...item, output: `${item.output ?? ""}${STILL_RUNNING}` })
        : finish(key, item, "interrupted"),
    )
  }

  /**
   * `last` is one model request. Codex repeats it when nothing new was spent, and uses it to announce
   * the size of the context, with no input or output. An overflow resets `total`, so that cannot be diffed.
   */
  private usage(
    threadId: string,
    { total, last, modelContextWindow }: { total: Tokens; last: Tokens; modelContextWindow?: number | undefined },
  ): ReadonlyArray<Report> {
    const meter = this.context.meters.get(threadId)
    if (meter === undefined) return HEARTBEAT
    const own = threadId === this.context.threadId
    const compaction = own ? this.compaction : null
    const repeated = total.totalTokens === meter.totalTokens
    meter.totalTokens = total.totalTokens
    const announces = last.inputTokens + last.outputTokens === 0
    if (announces || !repeated) meter.used = last.totalTokens
    meter.window = modelContextWindow ?? meter.window

    if (repeated || announces) return HEARTBEAT
    // The model's own count. The size that Codex announces afterwards is an estimate, and cannot be set against it.
    if (compaction !== null) compaction.tokensBefore = last.inputTokens
    const usage = tokensIn(last)
    // A request's usage comes once its calls have their results, so a command that is still open has yielded.
    const yielded = own ? [...this.tools].filter(([, item]) => item.type === "tool_call" && item.name === "shell") : []
    const isLast = own && (this.answered || this.context.trigger === "manual")
    return [
      ...yielded.map(([key]): Report => ({ type: "detach", key })),
      {
        type: "usage",
        report: { model: this.reroutedTo.get(threadId) ?? meter.model, usage, ...(isLast && { isLast }) },
      },
    ]
  }
}
