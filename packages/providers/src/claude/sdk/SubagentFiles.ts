import { decodeOrNone } from "@heddle/contracts"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { linesFrom } from "../../files.ts"
import type { Inbound } from "../frames.ts"
import { CountedRequest } from "../messages.ts"
import type { SessionFile } from "./SessionFile.ts"

const decodeSpeaker = decodeOrNone(Schema.Struct({ agent_id: Schema.String }))

const decodeReply = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ type: Schema.Literal("assistant"), message: CountedRequest })),
)

/** A subagent's messages are sent before their output is counted. Until the turn ends, only its file has that count. */
export class SubagentFiles {
  readonly #session: SessionFile
  readonly #emit: (frame: Inbound) => void
  /** How far each subagent of the turn has been read, in bytes. */
  readonly #offsets = new Map<string, number>()
  #reading: Promise<void> = Promise.resolve()

  constructor(session: SessionFile, emit: (frame: Inbound) => void) {
    this.#session = session
    this.#emit = emit
  }

  /** Takes a whole message of any agent. A file is written a little late, so every one is read again. */
  readAfter(message: unknown): void {
    const agentId = Option.getOrNull(decodeSpeaker(message))?.agent_id
    if (agentId !== undefined && !this.#offsets.has(agentId)) this.#offsets.set(agentId, 0)
    for (const known of this.#offsets.keys()) {
      // The file may not be there yet. The turn's result counts whatever is missed here.
      this.#reading = this.#reading.then(() => this.#readOn(known)).catch(() => {})
    }
  }

  endTurn(): void {
    this.#offsets.clear()
  }

  async #readOn(agentId: string): Promise<void> {
    const path = await this.#session.subagentPath(agentId)
    let offset = this.#offsets.get(agentId)
    if (path === null || offset === undefined) return
    for await (const line of linesFrom(path, offset)) {
      if (!this.#offsets.has(agentId)) return
      offset += line.length + 1
      this.#offsets.set(agentId, offset)
      Option.map(decodeReply(line.toString()), ({ message }) => this.#emit({ type: "subagent_request", message }))
    }
  }
}
