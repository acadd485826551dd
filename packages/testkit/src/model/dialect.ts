import type { IncomingHttpHeaders } from "node:http"

export interface ModelMessage {
  readonly role: "user" | "assistant" | "tool"
  readonly text: string
}

/** A request as any dialect understands it. */
export interface ModelCall {
  readonly kind: "turn" | "compaction"
  readonly model: string
  /** All system and developer text. */
  readonly system: string
  /** One entry for each text block and tool result, without what the agent program adds on its own. */
  readonly messages: ReadonlyArray<ModelMessage>
  readonly imageCount: number
}

/** Something that the model says or does. Each dialect spells it with its agent's own tools. */
export type Block =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "shell"; readonly command: string }
  /** Creates a file. The path is relative to the agent's folder. */
  | { readonly type: "write"; readonly path: string; readonly content: string }
  /** Updates the agent's list of steps. */
  | { readonly type: "steps"; readonly steps: ReadonlyArray<string> }
  /** Proposes a plan, as the agent does at the end of a turn in plan mode. */
  | { readonly type: "plan"; readonly text: string }
  | { readonly type: "question"; readonly question: string; readonly options: ReadonlyArray<string> }

export interface Answer {
  readonly blocks: ReadonlyArray<Block>
  /** `input` excludes `cacheRead`. */
  readonly usage: { readonly input: number; readonly cacheRead: number; readonly output: number }
}

export type Refusal = "unauthorized" | "rate_limited" | "server_error" | "too_long"

export interface ServerSentEvent {
  readonly event: string
  readonly data: unknown
}

/** One vendor's wire format. */
export interface Dialect {
  /** The path, without its query, that takes a model request. */
  readonly path: string
  readonly parse: (body: unknown, headers: IncomingHttpHeaders) => ModelCall
  /**
   * The stream in two parts. `opening` runs to the last delta of the last block, and a held reply
   * stops there. `serial` counts the server's requests, for ids that are unique and repeatable.
   */
  readonly stream: (
    answer: Answer,
    request: { readonly body: unknown; readonly serial: number },
  ) => { readonly opening: ReadonlyArray<ServerSentEvent>; readonly closing: ReadonlyArray<ServerSentEvent> }
  readonly refuse: (refusal: Refusal) => { readonly status: number; readonly body: unknown }
}
