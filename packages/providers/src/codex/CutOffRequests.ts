import { tokenUsage } from "@heddle/contracts"
import { CHARACTERS_PER_TOKEN, estimateTokens, IMAGE_TOKENS, type Prompt, type UsageReport } from "@heddle/core"
import { NextRequest } from "../NextRequest.ts"
import type { NativeItem, Notification } from "./frames.ts"
import { type Meter, REPLIES, tokensIn } from "./translate.ts"

/** Codex cuts a call's output down to about this for the model. */
const MOST_RESULT_TOKENS = 10_000

/** What is known of the requests of one native thread. */
interface Requests {
  readonly next: NextRequest
  /** `sent` may yet be refused, which costs nothing. `answering` is paid for, however it ends. */
  stage: "none" | "sent" | "answering"
  /** Whether the newest item is a whole reply, which no other request follows. */
  hasReplied: boolean
  /** Whether a steer came while the request had given nothing yet. One that came before it cuts nothing off. */
  isSteered: boolean
  streamedCharacters: number
  /** The results of the current request's calls, and the steers that came meanwhile. Its count leaves them out. */
  addedTokens: number
  runningTotal?: number
}

const idle = (next: NextRequest): Requests => ({
  next,
  stage: "none",
  hasReplied: false,
  isSteered: false,
  streamedCharacters: 0,
  addedTokens: 0,
})

const tokensOf = ({ text, images }: Prompt): number => estimateTokens(text) + images.length * IMAGE_TOKENS

const resultOf = (item: NativeItem): string => {
  if (item.type === "commandExecution") return item.aggregatedOutput ?? ""
  return item.type === "mcpToolCall" ? JSON.stringify(item.result ?? "") : ""
}

/**
 * Codex counts only the requests that end. This follows a session's notifications, and estimates each request that an
 * interrupt, a steer or a broken stream cuts off, from the size of the conversation and the text that was streamed.
 */
export class CutOffRequests {
  readonly #threadId: string
  readonly #meters: ReadonlyMap<string, Meter>
  readonly #threads = new Map<string, Requests>()
  #isInterrupted = false

  constructor(threadId: string, meters: ReadonlyMap<string, Meter>, heldTokens: number | undefined) {
    this.#threadId = threadId
    this.#meters = meters
    this.#threads.set(threadId, {
      ...idle(new NextRequest(heldTokens)),
      runningTotal: meters.get(threadId)?.totalTokens,
    })
  }

  get heldTokens(): number {
    return this.#of(this.#threadId).next.tokens
  }

  /** Notes a message that the session's own thread is given. */
  given(prompt: Prompt): void {
    this.#of(this.#threadId).next.add(tokensOf(prompt))
  }

  /** Notes a message that is sent into the running turn. */
  steering(prompt: Prompt): void {
    const requests = this.#of(this.#threadId)
    requests.isSteered ||= requests.stage === "sent"
    requests.addedTokens += tokensOf(prompt)
  }

  /** From now until the turn's end, no request follows one that ends. */
  interrupting(): void {
    this.#isInterrupted = true
  }

  /** Gives an estimate for each request that the notification shows to have been cut off. */
  see(message: Notification): ReadonlyArray<UsageReport> {
    const { threadId } = message.params
    const requests = this.#of(threadId)
    const isOwn = threadId === this.#threadId
    switch (message.method) {
      case "item/started": {
        const { type } = message.params.item
        if (type === "hookPrompt" || type === "subAgentActivity") return []
        const opens = type === "userMessage" || type === "contextCompaction"
        const isUnderWay = requests.stage === "answering" || requests.isSteered
        const steeredOff = type === "userMessage" && isUnderWay ? this.#cutOff(threadId) : []
        requests.stage = opens ? "sent" : "answering"
        requests.hasReplied = type === "contextCompaction"
        return steeredOff
      }
      case "item/completed":
        requests.hasReplied = REPLIES.has(message.params.item.type)
        requests.addedTokens += Math.min(estimateTokens(resultOf(message.params.item)), MOST_RESULT_TOKENS)
        return []
      case "item/agentMessage/delta":
      case "item/plan/delta":
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
        requests.streamedCharacters += message.params.delta.length
        return []
      case "thread/tokenUsage/updated": {
        const { total, last } = message.params.tokenUsage
        const isRepeat = total.totalTokens === requests.runningTotal
        requests.runningTotal = total.totalTokens
        // With no input or output, it announces the size of the context.
        if (last.inputTokens + last.outputTokens === 0) requests.next.follows(tokenUsage({ input: last.totalTokens }))
        else if (!isRepeat) {
          requests.next.follows(tokensIn(last))
          this.#end(requests, requests.hasReplied || (isOwn && this.#isInterrupted) ? "none" : "sent")
        }
        return []
      }
      case "error":
        return this.#failed(threadId)
      case "turn/completed": {
        const reports = message.params.turn.status === "interrupted" ? this.#cutOff(threadId) : []
        requests.stage = "none"
        if (!isOwn) return reports
        this.#isInterrupted = false
        // Subagents are interrupted now, and what Codex says of them afterwards reaches no run.
        return [...reports, ...[...this.#threads.keys()].flatMap((id) => this.#cutOff(id))]
      }
      default:
        return []
    }
  }

  #of(threadId: string): Requests {
    const requests = this.#threads.get(threadId) ?? idle(new NextRequest())
    this.#threads.set(threadId, requests)
    return requests
  }

  #end(requests: Requests, stage: Requests["stage"]): void {
    requests.next.add(requests.addedTokens)
    Object.assign(requests, { stage, isSteered: false, streamedCharacters: 0, addedTokens: 0 })
  }

  #failed(threadId: string): ReadonlyArray<UsageReport> {
    const requests = this.#of(threadId)
    if (requests.stage === "sent") requests.stage = "none"
    return this.#cutOff(threadId)
  }

  #cutOff(threadId: string): ReadonlyArray<UsageReport> {
    const requests = this.#of(threadId)
    if (requests.stage === "none") return []
    const estimate = requests.next.estimate(Math.ceil(requests.streamedCharacters / CHARACTERS_PER_TOKEN))
    this.#end(requests, "none")
    return [{ model: this.#meters.get(threadId)?.model ?? null, usage: tokenUsage({}), estimate }]
  }
}
