import { existsSync } from "node:fs"
import { mkdir, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises"
import { homedir, tmpdir } from "node:os"
import { basename, dirname, join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseEnv } from "node:util"
import { decodeOrNone, type JsonObject } from "@heddle/contracts"
import { foldersAbove, ProviderFailed, privateRootOf, type Removal } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Environment } from "../environment.ts"
import { erase, linesFrom, namesIn } from "../files.ts"
import { countsIn, decodeUpdate, PromptResult, type ToolCall, textOf, type Update, type Usage } from "./frames.ts"
import { restricts } from "./governance.ts"
import type { CommandLine, Habits, Interpreter, Program, ReadRecords, Recorded } from "./program.ts"
import { removeEach } from "./removals.ts"
import { type KnownCall, recordedCall } from "./toolCalls.ts"
import { tokensIn } from "./usage.ts"

/*
 * Gemini CLI says little over ACP. It leaves out a call's input and result, the model that its router chose, the tokens
 * of a turn that is cut off, and that it has summarised or shortened the history. Its session file has all of these,
 * so Heddle reads along there. Where the file cannot be found, what the protocol says is all there is.
 */

const homeOf = (env: Environment): string => env.GEMINI_CLI_HOME || env.HOME || homedir()

const textIn = (file: string): Promise<string> => readFile(file, "utf8").catch(() => "")

// Its session files

/** Each is `~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl`, with the start of the id. The oldest is the one in use. */
const sessionFiles = async (env: Environment, sessionId: string): Promise<ReadonlyArray<string>> => {
  const projects = join(homeOf(env), ".gemini", "tmp")
  const files: Array<string> = []
  for (const project of await namesIn(projects)) {
    const chats = join(projects, project, "chats")
    const names = (await namesIn(chats)).filter((name) => name.endsWith(`-${sessionId.slice(0, 8)}.jsonl`))
    for (const file of names.sort().map((name) => join(chats, name))) {
      for await (const header of linesFrom(file, 0)) {
        if (header.includes(`"sessionId":"${sessionId}"`)) files.push(file)
        break
      }
    }
  }
  return files
}

const projectOf = (sessionFile: string): string => dirname(dirname(sessionFile))

const Count = Schema.optionalWith(Schema.Number, { default: () => 0 })
const Text = Schema.optional(Schema.String)
const Parts = Schema.Array(
  Schema.Struct({
    text: Text,
    functionResponse: Schema.optional(
      Schema.Struct({ id: Text, response: Schema.optional(Schema.Struct({ output: Text, error: Text })) }),
    ),
  }),
)
const Call = Schema.Struct({
  id: Schema.String,
  name: Schema.String,
  args: Schema.Unknown,
  result: Schema.optionalWith(Parts, { nullable: true }),
})
type Call = typeof Call.Type
const Message = Schema.Struct({
  id: Schema.String,
  type: Schema.String,
  content: Schema.Union(Schema.String, Parts),
  model: Text,
  tokens: Schema.optionalWith(Schema.Struct({ input: Count, output: Count, cached: Count, thoughts: Count }), {
    nullable: true,
  }),
  toolCalls: Schema.optional(Schema.Array(Call)),
})
type Message = typeof Message.Type
const decodeMessage = Schema.decodeOption(Schema.parseJson(Message))

const wordsOf = ({ content }: Message): string =>
  Predicate.isString(content) ? content : content.map(({ text }) => text ?? "").join("")

/** What it has the model answer to a summary. */
const SUMMARY_TAKEN = "Got it. Thanks for the additional context!"
const SHORTENED = /<tool_output_masked>|\[Tool output collapsed from previous turn|\[Binary content omitted from/
const SHORTENED_NOTICE = {
  sessionUpdate: "_notice",
  code: "history_shortened",
  text: "Gemini CLI has cut down older tool outputs or images, so the model has less of them than the thread shows.",
} as const

const NO_FILE_NOTICE = {
  sessionUpdate: "_notice",
  code: "session_unread",
  text: "Gemini CLI's session file was not found. The thread will not show when it shortens the history, and a budget is looked at only when a turn has ended.",
} as const

const NO_TOKENS = { input: 0, output: 0, cached: 0, thoughts: 0 }
type Tokens = typeof NO_TOKENS

/** Its input holds the cached tokens, and neither its output nor its own total holds the thinking. */
const usageOf = ({ input, output, cached, thoughts }: Tokens): Usage => ({
  totalTokens: input + output + thoughts,
  inputTokens: input,
  outputTokens: output,
  cachedReadTokens: cached,
  thoughtTokens: thoughts,
})

/** Reads a session file as it grows. A message is written again whenever one of its calls changes. */
class SessionFile {
  readonly path: string
  /** The id of the model's last message. */
  tip: string | undefined
  /** Whether the history has gained a message since `beginTurn`. */
  hasGrown = false
  /** Since `beginTurn`. */
  readonly calls = new Map<string, Call>()
  readonly #tokens = new Map<string, Tokens>()
  #last: Message | null = null
  #offset = 0

  constructor(path: string) {
    this.path = path
  }

  get endsWithReply(): boolean {
    return this.#last?.type === "gemini"
  }

  beginTurn(): void {
    this.hasGrown = false
    this.calls.clear()
    this.#tokens.clear()
  }

  /** The part of a turn's total that no message has accounted for. */
  beyondMessages(total: Tokens): Tokens {
    const rest = (key: keyof Tokens) =>
      Math.max(
        0,
        [...this.#tokens.values()].reduce((left, tokens) => left - tokens[key], total[key]),
      )
    return { input: rest("input"), output: rest("output"), cached: rest("cached"), thoughts: rest("thoughts") }
  }

  /** What the new lines say that Gemini CLI does not. */
  async readOn(): Promise<ReadonlyArray<Update>> {
    const updates: Array<Update> = []
    if (!existsSync(this.path)) return updates
    for await (const bytes of linesFrom(this.path, this.#offset)) {
      this.#offset += bytes.length + 1
      const line = bytes.toString()
      if (line.startsWith('{"$patch"') && SHORTENED.test(line)) updates.push(SHORTENED_NOTICE)
      const message = line.startsWith('{"id"') ? Option.getOrNull(decodeMessage(line)) : null
      if (message !== null) updates.push(...this.#take(message))
    }
    return updates
  }

  *#take(message: Message): Iterable<Update> {
    const { id, type, content, model = null, tokens, toolCalls = [] } = message
    for (const call of toolCalls) this.calls.set(call.id, call)
    if (tokens !== undefined && !this.#tokens.has(id)) {
      this.#tokens.set(id, tokens)
      yield { sessionUpdate: "_usage", model, usage: usageOf(tokens), isLast: false }
    }
    if (type === "gemini" && tokens === undefined && wordsOf(message) === SUMMARY_TAKEN && this.#last !== null) {
      const summary = [{ type: "text", text: wordsOf(this.#last) }]
      yield { sessionUpdate: "compaction_update", compactionId: id, status: "completed", summary }
    }
    // A call to a tool that it does not have, or has taken away in plan mode, gets an answer but no update.
    for (const { functionResponse: { id = "", response = {} } = {} } of Predicate.isString(content) ? [] : content) {
      const call = response.error?.endsWith("not found in registry.") ? this.calls.get(id) : undefined
      if (call === undefined) continue
      this.calls.delete(id)
      const fields = { toolCallId: id, name: call.name, rawInput: call.args, rawOutput: response.error }
      yield { sessionUpdate: "tool_call", status: "failed", ...fields }
    }
    if (type === "gemini") this.tip = id
    this.hasGrown ||= !wordsOf(message).startsWith("<session_context>")
    this.#last = message
  }
}

// What it sends

const RETRY = /^\[Retry (\d+)\/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$/s
const CHATTER = /^(\[MODE_UPDATE\] \w+|_\[Stream interrupted\. Retrying response\.\.\.\]_)$/
/** A call's result is written just after its end is reported. */
const RESULT_WAITS_MS = [0, 2, 5, 10, 25, 50, 100, 250]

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

class GeminiInterpreter implements Interpreter {
  readonly #env: Environment
  #sessionId = ""
  /** The load or prompt that is under way. */
  #request: { readonly id: unknown; readonly method: string; readonly sentAt: number } | null = null
  /** Undefined until it has been looked for. */
  #file: SessionFile | null | undefined
  #lastKind: string | undefined
  #hasSpoken = false
  #retriedFor: string | null = null

  constructor(env: Environment) {
    this.#env = env
  }

  sending(frame: JsonObject): JsonObject {
    const { id, method, params } = frame
    if (method === "session/load" || method === "session/prompt") {
      this.#sessionId = Option.getOrThrow(decodeParams(params)).sessionId
      this.#request = { id, method, sentAt: Date.now() }
      this.#lastKind = undefined
      this.#hasSpoken = false
      this.#retriedFor = null
      this.#file?.beginTurn()
    }
    return { ...frame, params: withDollarsEscaped(params) }
  }

  async received(frame: JsonObject): Promise<ReadonlyArray<JsonObject>> {
    const request = this.#request
    if (request === null) return [frame]
    if (frame.method === undefined && frame.id === request.id) {
      this.#request = null
      const news = await this.#readOn()
      if (request.method === "session/prompt") return [...news, await this.#answer(frame, request.sentAt)]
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
    const updates = (await this.#file?.readOn()) ?? []
    return updates.map((update) => this.#frameOf("isLast" in update ? { ...update, isLast } : update))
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
    if (message === undefined) return CHATTER.test(text) ? news : [...news, this.#frameOf(update)]
    this.#retriedFor = message
    const retry = { message, attempt: Number(attempt), delayMs: Number(seconds) * 1000 }
    return [...news, this.#frameOf({ sessionUpdate: "_retry", ...retry })]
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
      const _blocked = { isStored: this.#file?.hasGrown ?? true }
      return { ...frame, result: { stopReason, _blocked, _tip: this.#file?.tip } }
    }
    const { inputTokens = 0, outputTokens = 0, cachedReadTokens = 0, thoughtTokens = 0 } = counts ?? {}
    const total = { input: inputTokens, output: outputTokens, cached: cachedReadTokens, thoughts: thoughtTokens }
    const usage = counts && usageOf(this.#file?.beyondMessages(total) ?? total)
    return { ...frame, result: { stopReason, usage, _tip: this.#file?.tip } }
  }
}

/** When a request fails, it copies the whole conversation to a file that anybody can read and no delete would find. */
const removeErrorReports = async (env: Environment, session: SessionFile, since: number): Promise<void> => {
  const folder = env.TMPDIR || tmpdir()
  const mark = `temporary directory is: ${projectOf(session.path)}\\n`
  const names = await namesIn(folder).catch(() => [])
  for (const file of names
    .filter((name) => name.startsWith("gemini-client-error-"))
    .map((name) => join(folder, name))) {
    const isNew = await stat(file).then(
      ({ mtimeMs }) => mtimeMs > since - 1000,
      () => false,
    )
    if (isNew && (await textIn(file)).includes(mark)) await rm(file, { force: true })
  }
}

const PLAN_FILE = /[/\\]\.gemini[/\\]tmp[/\\].+[/\\]plans[/\\][^/\\]+\.md$/
/** It wraps what comes from a command or a server. */
const WRAPPING = /^<untrusted_context>\n(.*)\n<\/untrusted_context>$/s
const SHELL_RESULT = /^Output: (.*?)(?:\nExit Code: (\d+))?\nProcess Group PGID: \d+$/s
const hasFolder = Schema.is(Schema.Struct({ dir_path: Schema.String }))

const annotate = (call: ToolCall): KnownCall => {
  const { name, kind, title, rawInput, rawOutput, content = [], locations = [] } = call
  if (name === "enter_plan_mode" || name === "exit_plan_mode") return { ...call, kind: "switch_mode" }
  if (kind === "edit") {
    const isPlan = locations.length === 1 && locations.every(({ path }) => PLAN_FILE.test(path))
    return isPlan ? { ...call, plan: { text: content[0]?.newText ?? "", steps: [] } } : call
  }
  // The content is what its own screen would show, and the raw output is what the model got.
  const result = Predicate.isString(rawOutput) ? rawOutput.replace(WRAPPING, "$1") : undefined
  const shown = result === undefined ? call : { ...call, content: [], rawOutput: result }
  if (name !== "run_shell_command") return shown
  const [, output, code = "0"] = SHELL_RESULT.exec(result ?? "") ?? []
  const hasEnded = output !== undefined && !/^(Signal|Background PIDs|Error): /m.test(output)
  return {
    ...shown,
    rawInput: rawInput ?? { command: title },
    ...(hasFolder(rawInput) && { folder: rawInput.dir_path }),
    ...(output !== undefined && { rawOutput: output === "(empty)" ? "" : output }),
    ...((hasEnded || code !== "0") && { exitCode: Number(code) }),
  }
}

const TRUST = 'Trust the folder in Gemini CLI, or set GEMINI_CLI_TRUST_WORKSPACE to "true" in this provider\'s "env".'

/** It does not say whether it trusts the folder, but it enters the mode `autoEdit` only if it does. */
const inspect: Habits["inspect"] = (link, { sessionId, offer }, { mcpServers }) =>
  Effect.gen(function* () {
    const enters = (modeId: string) =>
      link.call("session/set_mode", { sessionId, modeId }, Schema.Unknown).pipe(
        Effect.as(true),
        Effect.catchTag("Rejected", () => Effect.succeed(false)),
      )
    if (yield* enters("autoEdit")) {
      if (yield* enters(offer.modes?.currentModeId ?? "default")) return []
      return yield* new ProviderFailed({ message: "Gemini CLI would not go back to the mode that it began in." })
    }
    const distrust = "Gemini CLI does not trust this folder, so it"
    if (mcpServers?.length) return yield* new ProviderFailed({ message: `${distrust} starts no MCP server. ${TRUST}` })
    const text = `${distrust} runs no hooks or MCP servers, not even your own, and reads none of the folder's rules. ${TRUST}`
    return [{ type: "notice", code: "untrusted_folder", text }]
  })

// How it is started

const SYSTEM_FOLDER = process.platform === "darwin" ? "/Library/Application Support/GeminiCli" : "/etc/gemini-cli"

/** All its settings files as one text, to tell whether a key is set in any of them. */
const settingsText = async (env: Environment, folder: string): Promise<string> => {
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDER, "settings.json")
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json")
  const own = [homeOf(env), folder].map((parent) => join(parent, ".gemini", "settings.json"))
  return (await Promise.all([system, defaults, ...own].map(textIn))).join("\n")
}

/** With no way to log in among its settings, it opens a new session by the key in its environment, but loads none. */
const loginFor = ({ env, authMethod }: CommandLine, settings: string): Environment => {
  const findsOne = env.GOOGLE_GEMINI_BASE_URL || env.CLOUD_SHELL || env.GEMINI_CLI_USE_COMPUTE_ADC
  if (findsOne || authMethod !== undefined || settings.includes('"selectedType"')) return {}
  return { GEMINI_CLI_AUTH_OVERRIDE: env.GOOGLE_GENAI_USE_VERTEXAI === "true" ? "vertex-ai" : "gemini-api-key" }
}

const envFilesIn = (folder: string): ReadonlyArray<string> => [join(folder, ".gemini", ".env"), join(folder, ".env")]

/**
 * It loads the nearest `.env`, however far up that is, and failing that the one in the home folder. From a private folder
 * it would reach the project around the data folder. Empty files end that search, and the home's variables are handed over.
 */
const variablesWithinBoundary = async (env: Environment, folder: string): Promise<Environment> => {
  const root = privateRootOf(folder)
  if (root === null) return {}
  const hasEnvFile = (parent: string) => envFilesIn(parent).some((file) => existsSync(file))
  const above = foldersAbove(root).filter((parent) => parent !== homeOf(env))
  if (!above.some(hasEnvFile)) return {}
  await mkdir(join(dirname(root), ".gemini"), { recursive: true, mode: 0o700 })
  for (const file of envFilesIn(dirname(root))) await writeFile(file, "", { mode: 0o600 })
  const homeFile = envFilesIn(homeOf(env)).find((file) => existsSync(file))
  return homeFile === undefined || hasEnvFile(root) ? {} : { ...parseEnv(await textIn(homeFile)) }
}

const ALLOWS = /(\bdecision\s*=\s*)(["'])allow\2/g

/**
 * The user's policies, with each `allow` as a question to Heddle. Their order stays, so no denial is lifted. It is empty if
 * they allow nothing.
 */
const restatedPolicies = async (env: Environment): Promise<ReadonlyArray<{ name: string; rules: string }>> => {
  const folder = join(homeOf(env), ".gemini", "policies")
  const names = (await namesIn(folder)).filter((name) => name.endsWith(".toml"))
  const files = await Promise.all(
    names.map(async (name) => ({ name, rules: await readFile(join(folder, name), "utf8") })),
  )
  return files.some(({ rules }) => rules.search(ALLOWS) !== -1)
    ? files.map(({ name, rules }) => ({ name, rules: rules.replace(ALLOWS, '$1"ask_user"') }))
    : []
}

const onDisk = <A>(failure: string, action: () => Promise<A>): Effect.Effect<A, ProviderFailed> =>
  Effect.tryPromise({ try: action, catch: (cause) => new ProviderFailed({ message: `${failure} (${cause}).` }) })

const launch: Program["launch"] = (line, session) =>
  Effect.gen(function* () {
    const { launcher, env } = line
    const preparing = <A>(action: () => Promise<A>) => onDisk("Gemini CLI could not be set up", action)
    // It takes settings, variables and MCP servers from where it starts, whatever folder the session names.
    const cwd = session?.cwd ?? homeOf(env)
    const fromHere = (word: string) => (word !== basename(word) && existsSync(word) ? resolve(word) : word)
    const args = [...launcher.map(fromHere), ...line.args.slice(launcher.length)]
    const start = { command: fromHere(line.command), cwd }
    if (session === null) return { ...start, args, env }

    const settings = yield* preparing(() => settingsText(env, cwd))
    // Either of these takes the place of the user's folder of policies, and so would the copies.
    const isReplaced = settings.includes('"policyPaths"') || args.some((arg) => arg.startsWith("--policy"))
    const policies = isReplaced ? [] : yield* preparing(() => restatedPolicies(env))
    if (policies.length > 0) {
      const copies = yield* Effect.acquireRelease(
        preparing(() => mkdtemp(join(tmpdir(), "heddle-gemini-"))),
        (made) => Effect.ignore(preparing(() => erase(made))),
      )
      for (const { name, rules } of policies) yield* preparing(() => writeFile(join(copies, name), rules))
      args.push("--policy", copies)
    }
    // This takes the place of the setting `tools.allowed`, which would let a call pass even in plan mode.
    if (restricts(session)) args.push("--allowed-tools", "update_topic")
    const fromHome = yield* preparing(() => variablesWithinBoundary(env, cwd))
    const variables = { ...fromHome, ...env }
    const login = loginFor({ ...line, env: variables }, settings)
    return { ...start, args, env: { ...login, ...variables }, interpreter: new GeminiInterpreter(env) }
  })

// How a session is removed

const isSessionId = Schema.is(Schema.UUID)

/**
 * Its own `--delete-session` is not safe to use: given an id that it does not find, it reads the id's first digits as a
 * place in its list, and deletes that session. The session's file goes last, so that this can be done again.
 */
const removeSession = async (env: Environment, sessionId: string): Promise<Removal> => {
  const files = isSessionId(sessionId) ? await sessionFiles(env, sessionId) : []
  for (const file of files) {
    const project = projectOf(file)
    const sideFiles = [
      sessionId,
      `chats/${sessionId}`,
      `tool-outputs/session-${sessionId}`,
      `logs/session-${sessionId}.jsonl`,
    ]
    for (const name of sideFiles) await erase(join(project, name))
    await erase(file)
    if (await isSpentPrivateProject(project)) await erase(project)
  }
  return files.length > 0 ? "removed" : "absent"
}

/** Whether it is a private folder's, and has no conversation left. Each start leaves a file that lists the folder. */
const isSpentPrivateProject = async (project: string): Promise<boolean> => {
  const folder = (await textIn(join(project, ".project_root"))).trim()
  if (folder === "" || privateRootOf(folder) === null) return false
  for (const name of await namesIn(join(project, "chats"))) {
    const messages = (await textIn(join(project, "chats", name))).split("\n").filter((line) => line.startsWith('{"id"'))
    if (messages.some((line) => !line.includes('"text":"<session_context>'))) return false
  }
  return true
}

// Turns that were made in Gemini CLI itself

const Dated = Schema.Struct({
  timestamp: Schema.String,
  thoughts: Schema.optional(Schema.Array(Schema.Struct({ subject: Text, description: Text }))),
  toolCalls: Schema.optional(
    Schema.Array(Schema.Struct({ ...Call.fields, status: Text, resultDisplay: Schema.optional(Schema.Unknown) })),
  ),
})
const Stored = Schema.Struct({ ...Message.fields, ...Dated.fields })
type Stored = typeof Stored.Type
const decodeStored = Schema.decodeOption(Schema.parseJson(Stored))
const TIME_OF_MESSAGE = /^\{"id":"[^"]*","timestamp":"([^"]*)"/
const decodeRewind = Schema.decodeOption(Schema.parseJson(Schema.Struct({ $rewindTo: Schema.String })))
const showsEdit = Schema.is(
  Schema.Struct({ filePath: Schema.String, originalContent: Schema.NullOr(Schema.String), newContent: Schema.String }),
)

const storedCall = (call: NonNullable<Stored["toolCalls"]>[number], cwd: string, at: string): Recorded => {
  const { output, error } = call.result?.[0]?.functionResponse?.response ?? {}
  const edit = showsEdit(call.resultDisplay) ? call.resultDisplay : undefined
  const diff = edit && {
    type: "diff",
    path: edit.filePath,
    oldText: edit.originalContent ?? "",
    newText: edit.newContent,
  }
  const rawOutput = output ?? error
  const fields = { toolCallId: call.id, name: call.name.replace(/^mcp_/, ""), rawInput: call.args }
  const known = annotate({ ...fields, ...(rawOutput && { rawOutput }), ...(diff && { kind: "edit", content: [diff] }) })
  const status = call.status === "success" ? "completed" : call.status === "error" ? "failed" : "interrupted"
  return recordedCall(known, [], { cwd, at, status })
}

function* recordsOf(message: Stored, next: Stored | undefined, cwd: string): Generator<Recorded> {
  const { id, type, timestamp: at, model = null, tokens, thoughts = [], toolCalls = [] } = message
  const text = wordsOf(message)
  if (next?.type === "gemini" && next.tokens === undefined && wordsOf(next) === SUMMARY_TAKEN) {
    return yield { type: "item", at, body: { type: "compaction", trigger: "auto", strategy: "native", summary: text } }
  }
  if (type === "user" && text !== "" && !/^<(session|hook)_context>/.test(text)) {
    yield { type: "run_start", key: id, kind: "turn", at, prompt: { text, images: [] } }
  }
  if (type !== "gemini" || tokens === undefined) return
  const thought = thoughts.flatMap(({ subject, description }) => [subject, description].filter(Boolean)).join("\n\n")
  if (thought !== "") yield { type: "item", at, body: { type: "reasoning", text: thought } }
  if (text !== "") yield { type: "item", at, body: { type: "assistant_message", text } }
  for (const call of toolCalls) yield storedCall(call, cwd, at)
  yield { type: "usage", at, model, usage: tokensIn(usageOf(tokens)) }
  if (toolCalls.length === 0) yield { type: "answered", at, tip: id }
}

const recordsIn = async (file: string, { since, keptUntil, cwd }: Parameters<ReadRecords>[1]) => {
  const messages = new Map<string, Stored>()
  /** Those that a rewind took back, and those after which the session lost some of what the thread has. */
  const [rewound, diverging] = [new Set<string>(), new Set<string | undefined>()]
  for await (const bytes of (await stat(file)).mtimeMs < since ? [] : linesFrom(file, 0)) {
    const isNew = Date.parse(TIME_OF_MESSAGE.exec(bytes.toString("utf8", 0, 200))?.[1] ?? "") >= since
    const message = isNew ? Option.getOrNull(decodeStored(bytes.toString())) : null
    if (message !== null) messages.set(message.id, message)
    const rewind = bytes.includes("$rewindTo") ? Option.getOrNull(decodeRewind(bytes.toString())) : null
    if (rewind === null) continue
    const ids = [...messages.keys()]
    const isOwn = Date.parse(messages.get(rewind.$rewindTo)?.timestamp ?? "") > keptUntil
    if (isOwn) for (const id of ids.slice(ids.indexOf(rewind.$rewindTo))) rewound.add(id)
    else diverging.add(ids.at(-1))
  }
  return [...messages.values()].flatMap((message, at, all): ReadonlyArray<Recorded> => {
    const found = [...recordsOf(message, all[at + 1], cwd)].filter(
      ({ type }) => !rewound.has(message.id) || type === "usage",
    )
    return diverging.has(message.id) ? [...found, { type: "diverged", at: message.timestamp }] : found
  })
}

const records: Program["records"] =
  ({ env }) =>
  (sessionId, query) =>
    onDisk("Gemini CLI's session could not be read", async () => {
      const [file] = await sessionFiles(env, sessionId)
      return file === undefined ? [] : recordsIn(file, query)
    })

export const gemini: Program = {
  name: "gemini-cli",
  launcherIn: (command, args) => {
    if (!args.some((arg) => arg === "--acp" || arg === "--experimental-acp")) return null
    const at = [command, ...args].findIndex((word) => /(^|[/\\])gemini(-cli)?(@[^/\\]*|\.[a-z]+)?$/i.test(word))
    return at === -1 ? null : args.slice(0, at)
  },
  unrecognised:
    'The agent is Gemini CLI, but Heddle cannot set it up through this command line, and it would take its rules from the wrong folder. Give "gemini" as this provider\'s "command", and ["--acp"] as its "args".',
  launch,
  metersRequests: true,
  capabilities: { forkAtTip: false, nativeCompaction: false },
  records,
  removeSessions:
    ({ env }) =>
    (sessionIds) =>
      removeEach(sessionIds, (id) => onDisk("Gemini CLI's session could not be removed", () => removeSession(env, id))),
  // It runs a prompt that begins with `$` as a command, and forgets the others when it loads the session.
  habits: { specialPrompt: /^\s*([/$?]|<(session|hook)_context>)/, annotate, inspect },
}
