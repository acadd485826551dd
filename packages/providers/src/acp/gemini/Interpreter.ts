import { setTimeout as sleep } from "node:timers/promises"
import { decodeOrNone, type JsonObject, type TokenUsage } from "@heddle/contracts"
import { CHARACTERS_PER_TOKEN } from "@heddle/core"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Environment } from "../../environment.ts"
import { countsIn, decodeUpdate, PromptResult, type ToolCall, textOf, type Update } from "../frames.ts"
import type { Interpreter } from "../program.ts"
import { tokensIn } from "../usage.ts"
import { SMALL_REQUEST } from "./Estimates.ts"
import { sessionFiles } from "./home.ts"
import { Text, usageOf } from "./messages.ts"
import { BATCH_MS, MAIN, type RequestLog, SUMMARISING } from "./RequestLog.ts"
import { removeErrorReports } from "./remove.ts"
import { SessionFile } from "./SessionFile.ts"

const NO_FILE_NOTICE = {
  sessionUpdate: "_notice",
  code: "session_unread",
  text: "Gemini CLI's session file was not found. The thread will not show when it shortens the history, and a budget is looked at only when a turn has ended.",
} as const

const RETRY = /^\[Retry (\d+)\/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$/s
const STREAM_BROKE = "_[Stream interrupted. Retrying response...]_"
const MODE_UPDATE = /^\[MODE_UPDATE\] \w+$/
/** A call's result is written just after its end is reported. */
const RESULT_WAITS_MS = [0, 2, 5, 10, 25, 50, 100, 250]

/** How long the log may lag when Heddle knows what it waits for, and when there may be nothing to come. */
const LOG_WAIT_MS = { known: 5 * BATCH_MS, unknown: 1.25 * BATCH_MS, step: 25 }

const decodeParams = decodeOrNone(
  Schema.Struct({
    sessionId: Schema.String,
    update: Schema.optional(Schema.Unknown),
    toolCall: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
  }),
)
const decodeAnswer = decodeOrNone(PromptResult)

const Pairs = Schema.optional(Schema.Array(Schema.Struct({ name: Schema.String, value: Schema.String })))
const hasServers = Schema.is(
  Schema.Struct({ mcpServers: Schema.Array(Schema.Struct({ type: Text, env: Pairs, headers: Pairs })) }),
)

/** It expands `$NAME` in an MCP server's variables and headers, except over SSE, which would garble a secret. */
const withDollarsEscaped = (params: unknown): unknown => {
  if (!hasServers(params)) return params
  const escaped = (pairs: ReadonlyArray<{ readonly value: string }> | undefined) =>
    pairs?.map((pair) => ({ ...pair, value: pair.value.replaceAll("$", "\\$") }))
  const mcpServers = params.mcpServers.map((server) =>
    server.type === "sse" ? server : { ...server, env: escaped(server.env), headers: escaped(server.headers) },
  )
  return { ...params, mcpServers }
}

const spent = (model: string | null, usage: TokenUsage, isEstimate: boolean): Update => ({
  sessionUpdate: "_spent",
  model,
  usage,
  isEstimate,
  isLast: true,
})

/**
 * Gemini CLI says little over ACP. It leaves out a call's input and result, the model that its router chose, the tokens
 * of a turn that is cut off, and that it has summarised or shortened the history. Its session file has all of these,
 * so Heddle reads along there. Where the file cannot be found, what the protocol says is all there is.
 */
export class GeminiInterpreter implements Interpreter {
  readonly #env: Environment
  readonly #log: RequestLog | null
  #sessionId = ""
  /** The load or prompt that is under way. */
  #request: { readonly id: unknown; readonly method: string; readonly sentAt: number } | null = null
  /** Undefined until it has been looked for. */
  #file: SessionFile | null | undefined
  #lastKind: string | undefined
  #hasSpoken = false
  #retriedFor: string | null = null
  /** Of the request that is under way. */
  #streamedCharacters = 0
  #hasRetried = false
  /** An estimate of each request of the turn that was made again after it had streamed something. */
  #attempts: Array<TokenUsage> = []

  /** Without a log, its side requests are estimated. */
  constructor(env: Environment, log: RequestLog | null) {
    this.#env = env
    this.#log = log
  }

  sending(frame: JsonObject): JsonObject {
    const { id, method, params } = frame
    if (method === "session/load" || method === "session/prompt") {
      this.#sessionId = Option.getOrThrow(decodeParams(params)).sessionId
      this.#request = { id, method, sentAt: Date.now() }
      this.#lastKind = undefined
      this.#hasSpoken = false
      this.#retriedFor = null
      this.#streamedCharacters = 0
      this.#hasRetried = false
      this.#attempts = []
      this.#file?.beginTurn()
      this.#log?.beginTurn()
    }
    return { ...frame, params: withDollarsEscaped(params) }
  }

  async received(frame: JsonObject): Promise<ReadonlyArray<JsonObject>> {
    const request = this.#request
    if (request === null) return [frame]
    if (frame.method === undefined && frame.id === request.id) {
      this.#request = null
      const news = await this.#readOn()
      if (request.method === "session/prompt") {
        return [...news, ...(await this.#lastSpent(frame)), await this.#answer(frame, request.sentAt)]
      }
      return [
        Predicate.isRecord(frame.result) ? { ...frame, result: { ...frame.result, _tip: this.#file?.tip } } : frame,
      ]
    }
    const params = request.method === "session/prompt" ? Option.getOrNull(decodeParams(frame.params)) : null
    if (params?.toolCall !== undefined && Predicate.isRecord(frame.params)) {
      const toolCall = { ...params.toolCall, ...this.#inputOf(`${params.toolCall.toolCallId}`) }
      return [{ ...frame, params: { ...frame.params, toolCall } }]
    }
    const update = Option.getOrNull(decodeUpdate(params?.update))
    return update === null || update.sessionUpdate === "available_commands_update" ? [frame] : this.#update(update)
  }

  #frameOf(update: Update): JsonObject {
    return { jsonrpc: "2.0", method: "session/update", params: { sessionId: this.#sessionId, update } }
  }

  async #readOn(): Promise<ReadonlyArray<JsonObject>> {
    if (this.#file === undefined) {
      const [path] = await sessionFiles(this.#env, this.#sessionId)
      this.#file = path === undefined ? null : new SessionFile(path)
      if (this.#file === null) return [this.#frameOf(NO_FILE_NOTICE)]
    }
    const isLast = this.#request === null
    const stored = (await this.#file?.readOn()) ?? []
    if (stored.some(({ sessionUpdate }) => sessionUpdate === "_usage")) this.#streamedCharacters = 0
    const updates = this.#log?.isWritten
      ? [...(await this.#logged(this.#log)), ...stored.filter(({ sessionUpdate }) => sessionUpdate !== "_spent")]
      : stored
    return updates.map((update) => this.#frameOf("isLast" in update ? { ...update, isLast } : update))
  }

  async #logged(log: RequestLog): Promise<ReadonlyArray<Update>> {
    return (await log.readOn(this.#sessionId)).map(({ model, tokens }) =>
      spent(model, tokensIn(usageOf(tokens)), false),
    )
  }

  /** At a turn's end: the side requests that the log had not yet told of, and the requests that gave no reply. */
  async #lastSpent(frame: JsonObject): Promise<ReadonlyArray<JsonObject>> {
    const stopReason = Option.getOrNull(decodeAnswer(frame.result))?.stopReason
    const log = this.#log?.isWritten ? this.#log : null
    const isCutOff = stopReason !== "end_turn" && this.#streamedCharacters > 0
    const updates: Array<Update> = []
    if (log !== null) {
      // Side requests come before the conversation's last request, so the log is whole once it has that one.
      const expected = (this.#file?.requests ?? 0) + (isCutOff ? 1 : 0)
      const isKnown = expected > 0 && !this.#hasRetried && stopReason && (stopReason === "end_turn" || isCutOff)
      const until = Date.now() + (isKnown ? LOG_WAIT_MS.known : LOG_WAIT_MS.unknown)
      while (!(isKnown && log.mainRequests - log.mainFailures >= expected) && Date.now() < until) {
        await sleep(LOG_WAIT_MS.step)
        updates.push(...(await this.#logged(log)))
      }
    }
    if (this.#file) updates.push(...this.#unanswered(this.#file, log, isCutOff, stopReason === "end_turn"))
    return updates.map((update) => this.#frameOf(update))
  }

  /** The requests that left no reply in the session file: those that it made again, and those that were cut off. */
  *#unanswered(file: SessionFile, log: RequestLog | null, isCutOff: boolean, isWhole: boolean): Iterable<Update> {
    const model = log?.mainModel ?? file.estimates.model
    const discarded = log && this.#hasRetried ? tokensIn(usageOf(file.beyondMessages(log.mainTokens))) : null
    if (discarded?.total) yield spent(model, discarded, false)
    // The log has a count of each attempt but those whose stream broke.
    for (const attempt of this.#attempts.slice(0, log?.mainFailures)) yield spent(model, attempt, true)
    if (isCutOff) yield spent(model, this.#estimateUnderWay(file), true)
    for (const [role, asked] of (isWhole ? null : log?.open) ?? []) {
      if (role === MAIN && isCutOff) continue
      yield spent(asked, role === MAIN || role === SUMMARISING ? this.#estimateUnderWay(file) : SMALL_REQUEST, true)
    }
  }

  #estimateUnderWay({ estimates }: SessionFile): TokenUsage {
    return estimates.next.estimate(Math.ceil(this.#streamedCharacters / CHARACTERS_PER_TOKEN))
  }

  async #update(update: Update): Promise<ReadonlyArray<JsonObject>> {
    const isChunk = update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk"
    const news = isChunk && update.sessionUpdate === this.#lastKind ? [] : [...(await this.#readOn())]
    this.#lastKind = update.sessionUpdate
    this.#hasSpoken = true

    if ("toolCallId" in update) {
      const resultOf = () => this.#file?.calls.get(update.toolCallId)?.result
      for (const ms of update.status === "completed" && this.#file ? RESULT_WAITS_MS : []) {
        if (resultOf() === undefined) news.push(...(await sleep(ms).then(() => this.#readOn())))
      }
      // Until its end, a call's text only explains it.
      const isEnd = update.status === "completed" || update.status === "failed"
      const content = update.content?.filter(({ type }) => isEnd || type === "diff")
      const rawOutput = isEnd ? resultOf()?.[0]?.functionResponse?.response?.output : undefined
      const fields = {
        ...this.#inputOf(update.toolCallId),
        ...(content && { content }),
        ...(rawOutput && { rawOutput }),
      }
      return [...news, this.#frameOf({ ...update, ...fields })]
    }

    const text = isChunk ? textOf(update.content) : ""
    const [, attempt, message, seconds] = RETRY.exec(text) ?? []
    if (message !== undefined || text === STREAM_BROKE) this.#noteRetry()
    if (text === STREAM_BROKE || MODE_UPDATE.test(text)) return news
    if (message === undefined) {
      this.#streamedCharacters += text.length
      return [...news, this.#frameOf(update)]
    }
    this.#retriedFor = message
    const retry = { message, attempt: Number(attempt), delayMs: Number(seconds) * 1000 }
    return [...news, this.#frameOf({ sessionUpdate: "_retry", ...retry })]
  }

  #noteRetry(): void {
    if (this.#file && this.#streamedCharacters > 0) this.#attempts.push(this.#estimateUnderWay(this.#file))
    this.#streamedCharacters = 0
    this.#hasRetried = true
  }

  /** An id begins with its tool's name. The prefix of an MCP tool is dropped, which leaves `SERVER_TOOL`. */
  #inputOf(callId: string): Pick<ToolCall, "name" | "rawInput"> {
    const { name = callId.split("__")[0] ?? callId, args } = this.#file?.calls.get(callId) ?? {}
    return { name: name.replace(/^mcp_/, ""), ...(args !== undefined && { rawInput: args }) }
  }

  /** It ends a turn in the ordinary way also when the model got no prompt, or gave no reply. */
  async #answer(frame: JsonObject, sentAt: number): Promise<JsonObject> {
    const answer = Option.getOrNull(decodeAnswer(frame.result))
    const failure = (message: string) => ({ jsonrpc: "2.0", id: frame.id, error: { code: -32603, message } })
    if (this.#file && (answer === null || this.#retriedFor !== null))
      await removeErrorReports(this.#env, this.#file, sentAt)
    if (answer === null) return frame
    const { stopReason } = answer
    if (stopReason === "max_tokens") return failure("The request would overflow the context window.")
    if (stopReason === "end_turn" && this.#retriedFor !== null && this.#file?.endsWithReply === false) {
      return failure(`The model gave no usable reply (${this.#retriedFor}).`)
    }
    const counts = countsIn(answer)
    if (stopReason === "end_turn" && !this.#hasSpoken && counts?.totalTokens === 0) {
      // A hook that answers `continue: false` leaves the prompt in the history, for the next request.
      const isStored = this.#file?.hasGrown ?? true
      const _blocked = { isStored, endsAtLoad: isStored && (await this.#file?.takeBackPrompt()) === true }
      return { ...frame, result: { stopReason, _blocked, _tip: this.#file?.tip } }
    }
    const { inputTokens = 0, outputTokens = 0, cachedReadTokens = 0, thoughtTokens = 0 } = counts ?? {}
    const total = { input: inputTokens, output: outputTokens, cached: cachedReadTokens, thoughts: thoughtTokens }
    const usage = counts && usageOf(this.#file?.beyondMessages(total) ?? total)
    return { ...frame, result: { stopReason, usage, _tip: this.#file?.tip } }
  }
}
