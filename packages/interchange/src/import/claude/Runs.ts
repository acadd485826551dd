import { stripVTControlCharacters } from "node:util"
import type { Prompt, RunEnd, RunStart, SessionPart } from "@heddle/core"
import { summaryIn } from "@heddle/providers/claude/records"
import { timeOf } from "../fields.ts"
import { aside, importedItem, steer } from "../items.ts"
import { blocksIn, blocksOf, isSynthetic, type Line, textIn } from "./lines.ts"
import { type Replies, unshownIn } from "./Replies.ts"
import { promptIn, saidIn } from "./said.ts"
import type { Node } from "./Tree.ts"

interface Run {
  at: string | null
  /** How it would have ended, had the file stopped here. */
  outcome: RunEnd["outcome"]
  error?: string
  /** The message to fork at. Null in mid-step, where Claude Code would drop or make up something. */
  position: string | null
  unanswered: boolean
}

/** The compaction itself stands for this command. */
const isCompact = (prompt: Prompt | null | undefined): boolean => /^\/compact\b/.test(prompt?.text ?? "")

/** Divides the lines on a session's path into runs. */
export class Runs {
  readonly #sessionId: string | null
  readonly #replies: Replies
  readonly #keys = new Set<string>()
  #run: Run | null = null
  /** What begins a turn if the model answers it. Most slash commands never reach the model. */
  #cue: { readonly key: string; readonly line: Line; readonly prompt: Prompt | null } | null = null
  #boundary: Line["compactMetadata"] = null
  /** Since the last compaction, Claude Code would read less than is shown. */
  #broken = false
  /** What came before the first run, and is told in it. */
  readonly #early: Array<SessionPart> = []

  constructor(sessionId: string | null, replies: Replies) {
    this.#sessionId = sessionId
    this.#replies = replies
  }

  async *add(node: Node): AsyncGenerator<SessionPart> {
    const line = node.kind === "link" ? null : await this.#replies.lineAt(node)
    const key = line?.uuid ?? `line-${node.place.line}`
    if (line === null) this.#broken ||= node.broken
    else if (node.kind === "boundary") {
      yield* this.#dropCue("")
      this.#boundary = line.compactMetadata
      if (this.#boundary?.trigger === "manual" || this.#run === null) yield* this.#begin(key, line, null, "compaction")
      yield* this.#replies.summaryUsage(node)
      this.#broken = false
    } else {
      if (line.type === "user") {
        yield* this.#user(key, line)
        if (!line.isMeta) for (const part of unshownIn(line)) yield* this.beside(part)
      } else if (line.type === "assistant") yield* this.#assistant(key, line, node)
      else if (line.attachment && (line.attachment.commandMode ?? "prompt") === "prompt") {
        yield* this.#continue(key, line, { position: null })
        yield steer(promptIn(blocksIn(line.attachment.prompt)), timeOf(line.timestamp))
      }
      this.#broken ||= node.broken
    }
  }

  /** Adds what is no part of the conversation to the run that is open, or else to the first. */
  *beside(part: SessionPart): Generator<SessionPart> {
    if (this.#run === null) this.#early.push(part)
    else yield part
  }

  *end(): Generator<SessionPart> {
    yield* this.#dropCue("")
    yield* this.#endRun()
  }

  *#takeCue(): Generator<SessionPart> {
    const cue = this.#cue
    this.#cue = null
    if (cue !== null) yield* this.#begin(cue.key, cue.line, cue.prompt)
  }

  /** A command that never reached the model is shown in a notice, with what it printed. */
  *#dropCue(output: string): Generator<SessionPart> {
    const { prompt, line } = this.#cue ?? {}
    this.#cue = null
    if (!prompt || isCompact(prompt)) return
    const text = `${prompt.text}\n${stripVTControlCharacters(output)}`.trim()
    yield* this.beside(aside("user_command", text, timeOf(line?.timestamp)))
  }

  *#endRun(): Generator<RunEnd> {
    if (this.#run === null) return
    const { at, outcome, error, position, unanswered } = this.#run
    const nativeId = this.#broken || unanswered ? null : this.#sessionId
    const cursor = nativeId === null || position === null ? null : { nativeId, position }
    this.#run = null
    yield { type: "run_end", at, outcome, cursor, ...(outcome === "failed" && error ? { error } : {}) }
  }

  *#begin(id: string, line: Line, prompt: Prompt | null, kind: RunStart["kind"] = "turn"): Generator<SessionPart> {
    yield* this.end()
    const at = timeOf(line.timestamp)
    const key = this.#keys.has(id) ? `${id}/${this.#keys.size}` : id
    this.#keys.add(key)
    this.#run = { at, outcome: "interrupted", position: null, unanswered: false }
    yield { type: "run_start", key, kind, at, prompt }
    yield* this.#early.splice(0)
  }

  *#continue(key: string, line: Line, change: Partial<Run>): Generator<SessionPart> {
    if (this.#run === null) yield* this.#begin(key, line, null)
    if (this.#run !== null) Object.assign(this.#run, { at: timeOf(line.timestamp) ?? this.#run.at }, change)
  }

  *#user(key: string, line: Line): Generator<SessionPart> {
    const said = saidIn(line)
    const at = timeOf(line.timestamp)
    const position = line.uuid ?? null
    if (said.type === "prompt") yield* this.#begin(key, line, said.prompt)
    else if (said.type === "command" || said.type === "notification") {
      yield* this.#dropCue("")
      this.#cue = { key, line, prompt: said.type === "command" ? said.prompt : null }
    } else if (said.type === "command_output") yield* this.#dropCue(said.text)
    else if (said.type === "interruption") {
      if (this.#cue?.prompt && !isCompact(this.#cue.prompt)) yield* this.#takeCue()
      yield* this.#continue(key, line, { outcome: "interrupted", position })
    } else if (said.type === "results" && said.prompt !== null) {
      yield* this.#continue(key, line, {})
      yield steer(said.prompt, at)
    } else if (said.type === "shell") {
      yield* this.#continue(key, line, this.#run === null ? { outcome: "completed" } : { position })
      if (said.text !== "") yield importedItem({ type: "notice", code: "user_shell", text: said.text }, "completed", at)
    } else if (said.type === "summary") {
      yield* this.#continue(key, line, { outcome: "completed", position, unanswered: false })
      const { trigger, preTokens, postTokens } = this.#boundary ?? {}
      const sizes = { tokensBefore: preTokens ?? undefined, tokensAfter: postTokens ?? undefined }
      const body = { trigger: trigger ?? "auto", strategy: "native", summary: summaryIn(said.text), ...sizes }
      yield importedItem({ type: "compaction", ...body }, "completed", at)
    }
  }

  async *#assistant(key: string, line: Line, node: Node): AsyncGenerator<SessionPart> {
    const position = line.uuid ?? null
    if (isSynthetic(line) && !line.isApiErrorMessage) return
    yield* this.#takeCue()
    if (line.isApiErrorMessage) {
      return yield* this.#continue(key, line, { outcome: "failed", error: textIn(blocksOf(line)), position })
    }
    const done = blocksOf(line).every(({ type }) => type !== "tool_use") && (node.reply?.at(-1) ?? node) === node
    yield* this.#continue(
      key,
      line,
      done ? { outcome: "completed", position } : { outcome: "interrupted", position: null },
    )
    for await (const part of this.#replies.of(node, line)) {
      const own = part.type === "item" && part.parentKey === undefined
      const open = own && part.status === "interrupted" && !("output" in part.body && part.body.output)
      if (open && this.#run !== null) this.#run.unanswered = true
      yield part
    }
  }
}
