import { countsFault, digest } from "../fields.ts"
import { type Found, type Place, type Problem, problem, type Records, type Rereader } from "../jsonl.ts"
import { Facts } from "./Facts.ts"
import { blocksOf, decodeLine, isBoundary, isMessage, isSynthetic, type Line, textIn } from "./lines.ts"
import { SummaryRequests } from "./SummaryRequests.ts"
import { saidIn } from "./said.ts"

/**
 * What a line is to the conversation.
 *
 * - `prompt`, `command`, `notification` and `boundary` begin a turn. A `plan` is a prompt that follows a cleared context.
 * - `reply` and `remark` are steps in one: the model's, and the user's or a summary.
 * - `quiet` is anything else, such as a call's result or a line that only holds the tree together.
 */
export type Role = "prompt" | "plan" | "command" | "notification" | "boundary" | "reply" | "remark" | "quiet"

/** The little that is kept of a line. Its content is read again when its turn comes. */
export interface Node {
  readonly place: Place
  readonly uuid: string | null
  /** A string while no line so far has that uuid. Undefined if the line names none. */
  parent: Node | string | null | undefined
  /** `link` only holds the tree together. `progress` wraps a copy of a subagent's line. */
  readonly kind: "message" | "boundary" | "link" | "progress"
  readonly role: Role
  /** In milliseconds, or NaN. */
  readonly time: number
  /** All the lines of the reply that it is part of. */
  readonly reply: Array<Node> | null
  /** Claude Code itself would not get from this line to the one that is shown before it. */
  broken: boolean
}

const roleOf = (line: Line): Role => {
  if (isBoundary(line)) return "boundary"
  if (line.attachment) return (line.attachment.commandMode ?? "prompt") === "prompt" ? "remark" : "quiet"
  if (!isMessage(line) || !line.message) return "quiet"
  if (line.type === "assistant") return isSynthetic(line) ? "quiet" : "reply"
  const said = saidIn(line)
  switch (said.type) {
    case "prompt":
      return line.planContent || said.prompt.text.startsWith("Implement the following plan") ? "plan" : "prompt"
    case "command":
    case "notification":
      return said.type
    case "results":
      return said.prompt === null ? "quiet" : "remark"
    case "summary":
    case "shell":
      return "remark"
    default:
      return "quiet"
  }
}

const append = <A>(lists: Map<string, Array<A>>, key: string, value: A): void => {
  if (lists.get(key)?.push(value) === undefined) lists.set(key, [value])
}

/** The first pass over a session file. */
export class Tree {
  readonly facts = new Facts()
  readonly summaryRequests = new SummaryRequests()
  /** The lines of the session itself, and those of its subagents, in the file's order. */
  readonly main: Array<Node> = []
  readonly side: Array<Node> = []
  /** By the id of the call, since the results of parallel calls sit on side branches. */
  readonly results = new Map<string, Place>()
  /** The results whose call is on no line. */
  readonly uncalled = new Set<string>()
  /** The lines of each subagent in this file, by the digest of its prompt. */
  readonly sidechains = new Map<string, Array<Array<Node>>>()
  /** The copies of subagents' replies in `progress` lines, by the id of the call. */
  readonly progress = new Map<string, Array<Node>>()
  readonly #rereader: Rereader
  readonly #calls = new Set<string>()
  readonly #chainOf = new Map<Node, Array<Node>>()
  readonly #byUuid = new Map<string, Node>()
  readonly #replies = new Map<string, Array<Node>>()
  readonly #summaries = new Map<string, string>()

  constructor(rereader: Rereader) {
    this.#rereader = rereader
  }

  async *read(records: Records): AsyncGenerator<Problem> {
    for await (const found of records) {
      if (found.type === "problem") {
        yield found
        continue
      }
      const line = decodeLine(found.value)
      if (await this.#isCopy(line)) continue
      const unreadable = isMessage(line) && !line.message
      if (unreadable) yield problem(found.place.line, `The ${line.type} record has no message, and was left out.`)
      else this.facts.add(line)
      this.summaryRequests.add(line, found.place.line)
      if (!isMessage(line) && line.message && line.parentUuid !== undefined) {
        yield problem(found.place.line, `Its message is of the unknown type "${line.type}", and was left out.`)
      }
      for (const block of blocksOf(line)) {
        if (block.type === "unreadable")
          yield problem(found.place.line, `Its ${block.kind} block cannot be read, and was left out.`)
      }
      const uncounted = countsFault(found.value, "message", "usage")
      if (uncounted !== null) yield problem(found.place.line, uncounted)
      if (line.summary && line.leafUuid) this.#summaries.set(line.leafUuid, line.summary)
      // Records of other kinds are in the tree only if they name a place in it.
      if (isMessage(line) || isBoundary(line) || line.attachment || (line.uuid && line.parentUuid !== undefined)) {
        this.#add(line, found, unreadable)
      }
      if (line.data?.message.type === "assistant" && line.parentToolUseID) {
        const reply = this.#replyOf(line.data.message, line.parentToolUseID)
        const facts = { uuid: null, parent: null, time: Number.NaN, broken: false }
        const node: Node = { ...facts, place: found.place, kind: "progress", role: "reply", reply }
        reply?.push(node)
        append(this.progress, line.parentToolUseID, node)
      }
    }
    for (const node of this.main) {
      if (typeof node.parent === "string") node.parent = this.#byUuid.get(node.parent)
    }
    const summary = [...this.#summaries].findLast(([leaf]) => this.#byUuid.has(leaf))
    if (summary !== undefined) this.facts.summarised(summary[1])
  }

  /** Claude Code writes old lines again, as before a second compaction. Two that only share a uuid are both kept. */
  async #isCopy(line: Line): Promise<boolean> {
    const earlier = line.uuid && line.parentUuid !== undefined ? this.#byUuid.get(line.uuid) : undefined
    if (earlier === undefined) return false
    const original = decodeLine(await this.#rereader.at(earlier.place))
    const contentOf = (of: Line) => JSON.stringify([of.type, blocksOf(of), of.attachment])
    const isRewritten = line.type === "user" && original.type === "user" && Boolean(line.timestamp)
    return contentOf(line) === contentOf(original) || (isRewritten && line.timestamp === original.timestamp)
  }

  #add(line: Line, { place, salvaged }: Found, unreadable: boolean): void {
    const named = isBoundary(line) ? (line.logicalParentUuid ?? undefined) : line.parentUuid
    const shown = !unreadable && (isMessage(line) || line.attachment)
    const role = roleOf(line)
    // Some gateways give every reply the same id, so an id holds only until the user speaks.
    if (!line.isSidechain && line.type === "user" && role !== "quiet" && role !== "remark") this.#replies.clear()
    const node: Node = {
      place,
      uuid: line.uuid ?? null,
      parent: typeof named === "string" ? (this.#byUuid.get(named) ?? named) : named,
      kind: isBoundary(line) ? "boundary" : shown ? "message" : "link",
      role,
      time: Date.parse(line.timestamp ?? ""),
      reply: this.#replyOf(line, line.isSidechain ? "side" : "main"),
      broken: salvaged || unreadable || blocksOf(line).some(({ type }) => type === "unreadable"),
    }
    node.reply?.push(node)
    if (line.uuid) this.#byUuid.set(line.uuid, node)
    for (const block of blocksOf(line)) {
      if (block.type === "tool_use") {
        this.#calls.add(block.id)
        this.uncalled.delete(block.id)
      } else if (block.type === "tool_result") {
        this.results.set(block.tool_use_id, place)
        if (!this.#calls.has(block.tool_use_id)) this.uncalled.add(block.tool_use_id)
      }
    }
    if (line.isSidechain) this.#addToSidechain(line, node)
    else this.main.push(node)
  }

  #replyOf(line: Line, speaker: string): Array<Node> | null {
    if (line.type !== "assistant" || !line.message?.id || isSynthetic(line)) return null
    const key = `${speaker} ${line.message.id} ${line.requestId ?? ""}`
    const reply = this.#replies.get(key) ?? []
    this.#replies.set(key, reply)
    return reply
  }

  #addToSidechain(line: Line, node: Node): void {
    const above = typeof node.parent === "object" ? node.parent : this.side.at(-1)
    const known = above ? this.#chainOf.get(above) : undefined
    const chain = known ?? []
    chain.push(node)
    this.side.push(node)
    this.#chainOf.set(node, chain)
    if (known === undefined) append(this.sidechains, digest(textIn(blocksOf(line))), chain)
  }
}
