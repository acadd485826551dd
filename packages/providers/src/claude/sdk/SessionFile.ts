import { randomUUID } from "node:crypto"
import { access, mkdir, open, readdir, truncate, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { linesFrom } from "../../files.ts"
import type { Content } from "../frames.ts"

const STORE_ATTEMPTS = 100
const STORE_INTERVAL_MS = 20

const NOTHING_FOUND = { uuid: "", offset: 0 }

const decodeEntry = Schema.decodeUnknownOption(
  Schema.parseJson(
    Schema.Struct({
      uuid: Schema.String,
      parentUuid: Schema.optional(Schema.NullOr(Schema.String)),
      subtype: Schema.optional(Schema.String),
    }),
  ),
)

const decodeCopy = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ uuid: Schema.String, forkedFrom: Schema.Struct({ messageUuid: Schema.String }) })),
)

const exists = (path: string): Promise<boolean> =>
  access(path).then(
    () => true,
    () => false,
  )

export const projectFolder = (cwd: string): string => cwd.replace(/[^a-zA-Z0-9]/g, "-").slice(0, 200)

/** The JSONL file in which Claude Code keeps one session. */
export class SessionFile {
  readonly #projects: string
  readonly #sessionId: string
  readonly #cwd: string
  #path: string | null = null
  /** The newest message found, and a byte offset before which no later one begins. */
  #found = NOTHING_FOUND

  constructor(configDir: string, sessionId: string, cwd: string) {
    this.#projects = join(configDir, "projects")
    this.#sessionId = sessionId
    this.#cwd = cwd
  }

  /**
   * Why the session cannot be resumed at a message, or null if it can. Claude Code finds out most of
   * this itself, but at a message that a later compaction kept, it gives the summary without a word.
   */
  async obstacleTo(uuid: string): Promise<string | null> {
    const path = await this.#locate()
    if (path === null) return "its file is gone."
    const { found, compactedSince } = await this.#scan(path, uuid)
    if (!found) return `its file has no message ${uuid}.`
    return compactedSince ? `it has been compacted since message ${uuid}.` : null
  }

  /** The id that a fork has given to a message of its source. */
  async copyOf(uuid: string): Promise<string> {
    const path = await this.#locate()
    for await (const line of path === null ? [] : linesFrom(path, 0)) {
      const entry = line.includes(uuid) ? Option.getOrNull(decodeCopy(line.toString())) : null
      if (entry?.forkedFrom.messageUuid === uuid) return entry.uuid
    }
    throw new Error(`its file has no copy of message ${uuid}.`)
  }

  /** Cuts the file off before a prompt, unless anything but what came of that prompt stands after it. */
  async erase(prompt: string): Promise<void> {
    const path = await this.#locate()
    if (path === null || !(await this.#scan(path, prompt)).found) return
    const { offset } = this.#found
    this.#found = NOTHING_FOUND
    const erased = new Set<string | null | undefined>()
    for await (const line of linesFrom(path, offset)) {
      const entry = Option.getOrNull(decodeEntry(line.toString()))
      if (entry === null) continue
      if (entry.uuid !== prompt && !erased.has(entry.parentUuid)) throw new Error("it has been continued meanwhile.")
      erased.add(entry.uuid)
    }
    await truncate(path, offset)
  }

  /** Waits a short while for a message to be written, and has it flushed to the disk. */
  async stores(uuid: string): Promise<boolean> {
    if (uuid === this.#found.uuid) return true
    for (let attempt = 0; attempt < STORE_ATTEMPTS; attempt++) {
      const path = await this.#locate()
      if (path !== null && (await this.#scan(path, uuid)).found) {
        const file = await open(path, "r+")
        await file.datasync().finally(() => file.close())
        return true
      }
      await sleep(STORE_INTERVAL_MS)
    }
    return false
  }

  async subagentPath(agentId: string): Promise<string | null> {
    const path = await this.#locate()
    return path && join(dirname(path), this.#sessionId, "subagents", `agent-${agentId}.jsonl`)
  }

  /** Starts the file with one message and the reply that Claude Code itself gives to one that needs none. */
  async create(content: Content): Promise<void> {
    const shared = { sessionId: this.#sessionId, cwd: this.#cwd, isSidechain: false, timestamp: new Date() }
    const asked = { ...shared, type: "user", uuid: randomUUID(), parentUuid: null, message: { role: "user", content } }
    const reply = {
      id: randomUUID(),
      type: "message",
      role: "assistant",
      model: "imported",
      content: [{ type: "text", text: "No response requested." }],
      stop_reason: "end_turn",
      usage: { input_tokens: 0, output_tokens: 0 },
    }
    const answered = { ...shared, type: "assistant", uuid: randomUUID(), parentUuid: asked.uuid, message: reply }
    const folder = join(this.#projects, projectFolder(this.#cwd))
    await mkdir(folder, { recursive: true, mode: 0o700 })
    const lines = `${JSON.stringify(asked)}\n${JSON.stringify(answered)}\n`
    await writeFile(join(folder, `${this.#sessionId}.jsonl`), lines, { mode: 0o600 })
  }

  /** A session stays under the folder that it began in, and a fork under its source's. */
  async #locate(): Promise<string | null> {
    if (this.#path !== null) return this.#path
    const others = await readdir(this.#projects).catch(() => [])
    for (const folder of [projectFolder(this.#cwd), ...others]) {
      const path = join(this.#projects, folder, `${this.#sessionId}.jsonl`)
      if (!(await exists(path))) continue
      this.#path = path
      break
    }
    return this.#path
  }

  /** Reads on from the message found last, so that a turn's check does not grow with the session. */
  async #scan(path: string, uuid: string): Promise<{ found: boolean; compactedSince: boolean }> {
    let { offset } = this.#found
    let found = false
    let compactedSince = false
    for await (const line of linesFrom(path, offset)) {
      if (line.includes(found ? '"compact_boundary"' : uuid)) {
        const entry = Option.getOrNull(decodeEntry(line.toString()))
        if (found) compactedSince ||= entry?.subtype === "compact_boundary"
        else if (entry?.uuid === uuid) {
          found = true
          this.#found = { uuid, offset }
        }
      }
      offset += line.length + 1
    }
    return { found, compactedSince }
  }
}
