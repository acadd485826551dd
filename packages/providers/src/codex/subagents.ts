import type { ProviderItem } from "@heddle/core"
import type { Report } from "../report.ts"
import type { NativeItem, Notification } from "./frames.ts"
import { subAgentsOf } from "./items.ts"
import { type TurnContext, TurnTranslator } from "./translate.ts"

interface Subagent {
  readonly translator: TurnTranslator
  /** The call that last gave it work. */
  callKey: string
}

export const COMPACTED: Extract<ProviderItem, { type: "notice" }> = {
  type: "notice",
  code: "subagent_compaction",
  text: "The subagent compacts its context.",
}

/** With the newer calls, a subagent can also write to its parent or a sibling, which gives them no new work. */
const givesWork = (item: NativeItem, fromRoot: boolean): boolean =>
  item.type === "collabAgentToolCall"
    ? item.tool === "sendInput"
    : item.type === "subAgentActivity" && item.kind === "interacted" && fromRoot

/** Adds the work of a turn's subagents, each a native thread of its own, under the calls that started them. */
export class NestingTranslator extends TurnTranslator {
  readonly #context: TurnContext
  readonly #subagents = new Map<string, Subagent>()
  /** An item stays under the call that it began under. */
  readonly #parents = new Map<string, string>()

  constructor(context: TurnContext) {
    super(context)
    this.#context = context
  }

  override translate(message: Notification): ReadonlyArray<Report> {
    const { threadId } = message.params
    const own = super.translate(message)
    if (threadId === this.#context.threadId) {
      this.#adopt(message, "")
      return message.method === "turn/completed" ? [...this.#stopAll(message.params.turn.id), ...own] : own
    }
    // One that no call of this turn has named is left over from an earlier turn.
    if (!this.#subagents.has(threadId) || message.method === "thread/tokenUsage/updated") return own
    this.#adopt(message, `${threadId}/`)
    return this.#nested(message)
  }

  #adopt(message: Notification, keyPrefix: string): void {
    if (!("item" in message.params)) return
    const callKey = keyPrefix + message.params.item.id
    for (const { threadId } of subAgentsOf(message)) {
      if (threadId === this.#context.threadId) continue
      const known = this.#subagents.get(threadId)
      if (known === undefined) {
        const translator = new TurnTranslator({ ...this.#context, threadId, trigger: "auto" })
        this.#subagents.set(threadId, { translator, callKey })
      } else if (givesWork(message.params.item, keyPrefix === "")) known.callKey = callKey
    }
  }

  #nested(message: Notification): ReadonlyArray<Report> {
    const { threadId } = message.params
    const subagent = this.#subagents.get(threadId)
    if (subagent === undefined) return []
    return subagent.translator.translate(message).map((report): Report => {
      if (!("key" in report)) return { type: "heartbeat" }
      const key = `${threadId}/${report.key}`
      if (!("item" in report)) return { ...report, key }
      const parentKey = this.#parents.get(key) ?? subagent.callKey
      this.#parents.set(key, parentKey)
      // A `compaction` item would stand for the thread's own history.
      return { ...report, key, item: { ...(report.item.type === "compaction" ? COMPACTED : report.item), parentKey } }
    })
  }

  /** The session interrupts them as the turn ends, and the run does not wait to hear of it. */
  #stopAll(id: string): ReadonlyArray<Report> {
    return [...this.#subagents.keys()].flatMap((threadId) =>
      this.#nested({ method: "turn/completed", params: { threadId, turn: { id, status: "interrupted" } } }),
    )
  }
}
