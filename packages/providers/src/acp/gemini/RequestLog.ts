import { existsSync } from "node:fs"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { Environment } from "../../environment.ts"
import { linesFrom } from "../../files.ts"
import { Count, type Tokens } from "./messages.ts"

const decodeRecord = Schema.decodeOption(
  Schema.parseJson(
    Schema.Struct({
      attributes: Schema.Struct({
        "event.name": Schema.Literal("gemini_cli.api_request", "gemini_cli.api_response", "gemini_cli.api_error"),
        "event.timestamp": Schema.String,
        "session.id": Schema.String,
        model: Schema.String,
        role: Schema.String,
        input_token_count: Count,
        output_token_count: Count,
        cached_content_token_count: Count,
        thoughts_token_count: Count,
      }),
    }),
  ),
)

const NO_TOKENS: Tokens = { input: 0, output: 0, cached: 0, thoughts: 0 }

/** The role of the conversation's own requests, which the session file counts. */
export const MAIN = "main"
export const SUMMARISING = "utility_compressor"

/** It writes its records in batches, each a second after the first record in it. */
export const BATCH_MS = 1000

/** Sends Gemini CLI's telemetry to a file and nowhere else, without the words of the conversation. */
export const loggingTo = (file: string): Environment => ({
  GEMINI_TELEMETRY_ENABLED: "true",
  GEMINI_TELEMETRY_TARGET: "local",
  GEMINI_TELEMETRY_OUTFILE: file,
  GEMINI_TELEMETRY_LOG_PROMPTS: "false",
  GEMINI_TELEMETRY_TRACES_ENABLED: "false",
  GEMINI_TELEMETRY_USE_CLI_AUTH: "false",
})

/** Reads Gemini CLI's telemetry as it grows. Only there does it count its routing, summaries and web tools. */
export class RequestLog {
  /** The conversation's own requests since `beginTurn`. */
  mainRequests = 0
  mainFailures = 0
  mainTokens = NO_TOKENS
  mainModel: string | null = null
  /** The model of each request that has not ended, by its role. */
  readonly open = new Map<string, string>()
  readonly #path: string
  readonly #lines: Array<Buffer> = []
  #turnBeganAt = 0
  #offset = 0

  constructor(path: string) {
    this.#path = path
  }

  /** False if Gemini CLI cannot reach the file, as from a container. */
  get isWritten(): boolean {
    return existsSync(this.#path)
  }

  beginTurn(): void {
    this.mainRequests = 0
    this.mainFailures = 0
    this.mainTokens = NO_TOKENS
    this.open.clear()
    this.#turnBeganAt = Date.now()
  }

  /** The side requests that have ended. A Gemini CLI that the agent starts in a shell writes here too. */
  async readOn(sessionId: string): Promise<ReadonlyArray<{ readonly model: string; readonly tokens: Tokens }>> {
    const ended = []
    for await (const record of this.#records()) {
      const { attributes: said } = Option.getOrNull(decodeRecord(record)) ?? {}
      if (said?.["session.id"] !== sessionId) continue
      const { "event.name": event, role, model } = said
      const tokens = {
        input: said.input_token_count,
        output: said.output_token_count,
        cached: said.cached_content_token_count,
        thoughts: said.thoughts_token_count,
      }
      if (event === "gemini_cli.api_response" && role !== MAIN) ended.push({ model, tokens })
      if (Date.parse(said["event.timestamp"]) < this.#turnBeganAt) continue
      if (event === "gemini_cli.api_request") this.open.set(role, model)
      else this.open.delete(role)
      if (role !== MAIN) continue
      this.mainModel = model
      this.mainTokens = Record.map(this.mainTokens, (sum, kind) => sum + tokens[kind])
      if (event === "gemini_cli.api_request") this.mainRequests += 1
      if (event === "gemini_cli.api_error") this.mainFailures += 1
    }
    return ended
  }

  /** Each is indented JSON, so its last line is a lone brace. */
  async *#records(): AsyncGenerator<string> {
    for await (const line of linesFrom(this.#path, this.#offset)) {
      this.#offset += line.length + 1
      this.#lines.push(line)
      if (line.length > 1 || line.toString() !== "}") continue
      const record = Buffer.concat(this.#lines.splice(0))
      if (record.includes('"event.name": "gemini_cli.api_')) yield record.toString()
    }
  }
}
