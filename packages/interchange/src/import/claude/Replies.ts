import { basename } from "node:path"
import type { ImportedUsage, SessionPart } from "@heddle/core"
import type { ToolUse } from "@heddle/providers/claude/records"
import { digest, timeOf } from "../fields.ts"
import { aside, counted, nestedUnder, prose, spentIn } from "../items.ts"
import { problemIn, type Rereader, recordsIn } from "../jsonl.ts"
import { callItem } from "./calls.ts"
import { blocksOf, decodeLine, type Line, reportIn, tokensIn } from "./lines.ts"
import { subagentFile, subagentFilesOf } from "./subagents.ts"
import { type Node, Tree } from "./Tree.ts"

/** What all the files of one session share. */
export interface Reading {
  readonly path: string
  readonly sessionId: string | null
  readonly cwd: string
  readonly rereader: Rereader
  /** The subagents' files that have been shown. One that is resumed is named by several calls. */
  readonly shown: Set<string>
  /** The replies that have been given. A subagent's file may begin with copies of its parent's. */
  readonly given: Set<string>
}

const DELEGATES = new Set(["Agent", "Task"])

/** Blocks of kinds that no item can show. Redacted thinking holds nothing to read. */
export const unshownIn = (line: Line): ReadonlyArray<SessionPart> => {
  const kinds = blocksOf(line).flatMap((block) =>
    block.type === "other" && block.kind !== "redacted_thinking" ? block.kind : [],
  )
  const text = `Left out: ${counted(kinds.length, "part")} of a message that Heddle cannot show (${[...new Set(kinds)].join(", ")}).`
  return kinds.length === 0 ? [] : [aside("left_out", text, timeOf(line.timestamp))]
}

const usageIn = ({ message, timestamp, costUSD }: Line): ReadonlyArray<ImportedUsage> => {
  const usage = tokensIn(message?.usage)
  const cost = typeof costUSD === "number" ? { costUsd: costUSD } : {}
  return usage.total === 0
    ? []
    : [{ type: "usage", at: timeOf(timestamp), model: message?.model ?? null, usage, ...cost }]
}

/** Shows the model's replies in one file, each with the results of its calls and the work of its subagents. */
export class Replies {
  readonly #tree: Tree
  readonly #reading: Reading
  readonly #given = new WeakSet<ReadonlyArray<Node>>()

  constructor(tree: Tree, reading: Reading) {
    this.#tree = tree
    this.#reading = reading
  }

  async lineAt({ place, kind }: Node): Promise<Line> {
    const line = decodeLine(await this.#reading.rereader.at(place))
    return kind === "progress" ? { ...line, ...line.data?.message, isSidechain: true } : line
  }

  /** The whole reply that a line is part of, the first time that one of its lines is asked for. */
  async *of(node: Node, first: Line, copied = false): AsyncGenerator<SessionPart> {
    const nodes = node.reply ?? [node]
    if (this.#given.has(nodes)) return
    this.#given.add(nodes)
    const { given } = this.#reading
    const identity = first.requestId ? `${first.message?.id} ${first.requestId}` : `${first.uuid} ${first.message?.id}`
    if (first.isSidechain && (first.requestId ?? first.uuid) && given.has(identity)) return
    given.add(identity)
    const inherited = copied || this.#isCopy(first)
    let usage: ReadonlyArray<ImportedUsage> = []
    for (const member of nodes) {
      const line = member === node ? first : await this.lineAt(member)
      const at = timeOf(line.timestamp)
      for (const block of blocksOf(line)) {
        if (block.type === "text") yield* prose("assistant_message", block.text, at)
        if (block.type === "thinking") yield* prose("reasoning", block.thinking, at)
        if (block.type === "tool_use") yield* this.#call(block, line, inherited)
      }
      yield* unshownIn(line)
      // Every line repeats the reply's usage so far.
      if (line.message?.usage) usage = usageIn(line)
    }
    if (!inherited) yield* usage
  }

  #isCopy({ forkedFrom, requestSessionId, sessionId, isSidechain }: Line): boolean {
    const own = this.#reading.sessionId
    return Boolean(forkedFrom) || (!isSidechain && own !== null && (requestSessionId ?? sessionId ?? own) !== own)
  }

  async *#call(call: ToolUse, line: Line, copied: boolean): AsyncGenerator<SessionPart> {
    const { rereader, cwd } = this.#reading
    const place = this.#tree.results.get(call.id)
    const answer = place === undefined ? null : decodeLine(await rereader.at(place))
    const item = callItem(call, answer, cwd, timeOf(line.timestamp))
    if (!DELEGATES.has(call.name) && !reportIn(answer).agentId) return yield item
    yield { ...item, key: call.id }
    for await (const part of this.#subagent(call, line, answer, copied)) yield nestedUnder(call.id, part)
  }

  /** From the best record that there is: its lines in this file, its own file, the copies of them, or its report. */
  async *#subagent(call: ToolUse, line: Line, answer: Line | null, copied: boolean): AsyncGenerator<SessionPart> {
    const inline = this.#tree.sidechains.get(digest(String(call.input.prompt)))?.shift()
    if (inline !== undefined) return yield* this.all(inline, copied)
    const file = await subagentFile(this.#reading.path, { id: call.id, line, answer })
    if (file !== null) return yield* this.#inFile(file, copied)
    const copies = this.#tree.progress.get(call.id)
    if (copies !== undefined) return yield* this.all(copies, copied)
    const { agentId, usage, resolvedModel } = reportIn(answer)
    if (!agentId || copied) return
    yield aside("left_out", "Left out: this subagent's work, whose file is gone. Only its last request's tokens count.")
    const model = resolvedModel ?? line.message?.model
    yield* usageIn({ timestamp: answer?.timestamp, message: { content: "", model, usage } })
  }

  async *#inFile(file: string, copied: boolean): AsyncGenerator<SessionPart> {
    const { shown, rereader } = this.#reading
    if (shown.has(file)) return
    shown.add(file)
    const tree = new Tree(rereader)
    for await (const problem of tree.read(recordsIn(file))) yield problemIn(file, problem)
    yield* new Replies(tree, this.#reading).all(tree.side.length > 0 ? tree.side : tree.main, copied)
  }

  async *all(nodes: ReadonlyArray<Node>, copied = false): AsyncGenerator<SessionPart> {
    for (const node of nodes) {
      if (node.role === "reply") yield* this.of(node, await this.lineAt(node), copied)
      if (node.role === "boundary" && !copied) yield* this.summaryUsage(node)
    }
  }

  /** It has a key of its own, so that a turn stays the same turn when a count takes the place of an estimate. */
  summaryUsage({ uuid, place }: Node): ReadonlyArray<ImportedUsage> {
    const spentIn = `summary ${uuid ?? place.line}`
    return this.#tree.summaryRequests.usageAt(place.line).map((usage) => ({ ...usage, spentIn }))
  }

  /** Counts what no call has led to. Claude Code starts subagents of its own, as for a summary or a side question. */
  async *unclaimed(since?: number): AsyncGenerator<SessionPart> {
    const { path, sessionId, given } = this.#reading
    const before = given.size
    for (const chain of [...this.#tree.sidechains.values()].flat()) {
      yield* spentIn(`sidechain ${chain[0]?.uuid ?? chain[0]?.place.line}`, this.all(chain))
    }
    for (const file of await subagentFilesOf(path, sessionId, since)) {
      yield* spentIn(basename(file), this.#inFile(file, false))
    }
    const [replies, results] = [given.size - before, this.#tree.uncalled.size]
    if (replies > 0) {
      yield aside(
        "left_out",
        `Left out: ${counted(replies, "message")} of subagents that no call started. Their tokens count here.`,
      )
    }
    // The end of a file may begin between a call and its result.
    if (results > 0 && since === undefined) {
      yield aside("left_out", `Left out: ${counted(results, "result")} of calls that are not in the file.`)
    }
  }
}
