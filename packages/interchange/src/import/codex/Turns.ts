import { tokenUsage } from "@heddle/contracts"
import { isScript } from "@heddle/providers/codex/records"
import { digest, timeOf } from "../fields.ts"
import type { Problem } from "../jsonl.ts"
import { type CallRecords, type Entry, isPrompt, type Turn } from "./entries.ts"
import type { Placed } from "./history.ts"
import type { Meta, Payload } from "./lines.ts"
import { saidIn } from "./said.ts"

const UUID_V7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7/
/** A fork's copy is written at once, and no model answers so soon after. */
const COPY_MS = 1000

/** The first pass over a thread's history. */
export class Turns {
  readonly all: Array<Turn> = []
  /** The turns that the user took back, of which only the usage is left to count. */
  readonly rewound: Array<Turn> = []
  meta: Meta | null = null
  model: string | null = null
  #openedAt = Number.NaN
  #holdsCopy = false
  #totalTokens: number
  #lastInput: number | undefined
  #lastReply = ""
  #damaged = false
  #begun = 0

  /** For a history that is read from its middle, `totalTokens` is Codex's running total there. */
  constructor(totalTokens = 0) {
    this.#totalTokens = totalTokens
  }

  async *read(history: AsyncIterable<Placed | Problem>): AsyncGenerator<Problem> {
    for await (const found of history) {
      if (found.type === "problem" || found.salvaged) {
        this.#damaged = true
        const turn = this.all.at(-1)
        if (turn?.outcome === null) turn.damaged = true
      }
      if (found.type === "problem") yield found
      else {
        this.#add(found)
        if (found.uncounted !== null) yield found.uncounted
      }
    }
  }

  #begin({ line, threadId }: Placed, id: string | null, marked: boolean): Turn {
    const own = this.meta?.id ?? null
    // These ids begin with the time at which they were made.
    const older = id !== null && own !== null && this.#dated(id) && id < own
    const turn: Turn = {
      id,
      key: id !== null && UUID_V7.test(id) ? id : `turn-${this.#begun}`,
      marked,
      copied: threadId !== own || (this.#holdsCopy && older),
      startedAt: timeOf(line.timestamp),
      endedAt: null,
      entries: [],
      usage: [],
      calls: new Map(),
      outcome: null,
      error: null,
      totalTokens: this.#totalTokens,
      damaged: this.#damaged,
    }
    this.#begun++
    this.all.push(turn)
    return turn
  }

  #dated(turnId: string | null): boolean {
    return UUID_V7.test(turnId ?? "") && UUID_V7.test(this.meta?.id ?? "")
  }

  #add(found: Placed): void {
    const { line, place } = found
    const { payload } = line
    const last = this.all.at(-1)
    // What the model tells the user through a tool is the account of that call.
    const isAccount = payload.type === "item_completed" && last?.calls.get(payload.item?.id ?? "")?.called
    const said = isAccount ? null : saidIn(line)
    const show = (kind: Entry["kind"], turn = last ?? this.#begin(found, null, false)): Turn => {
      turn.entries.push({ place, kind, ...(said && { digest: digest(said.text.trim()) }) })
      turn.endedAt = timeOf(line.timestamp) ?? turn.endedAt
      return turn
    }
    const note = (turn: Turn | undefined, id: string, fact: CallRecords) =>
      turn?.calls.set(id, { ...turn.calls.get(id), ...fact })

    if (said?.role === "user") {
      const kind = `user/${said.source}` as const
      const twin = last?.entries.every((entry) => isPrompt(entry) && entry.kind !== kind)
      show(kind, last?.outcome === null && (last.marked || twin) ? last : this.#begin(found, null, false))
      return
    }
    if (said !== null) {
      if (line.metadata?.compaction_output) return
      this.#lastReply = said.text
      show(`assistant/${said.source}`)
      return
    }
    switch (payload.type) {
      case "session_meta":
        if (this.meta === null) [this.meta, this.#openedAt] = [payload, Date.parse(line.timestamp ?? "")]
        else this.#holdsCopy ||= payload.id !== found.threadId
        break
      case "turn_context":
        this.model = payload.model ?? this.model
        break
      case "task_started":
        this.#begin(found, payload.turn_id ?? null, true)
        break
      case "task_complete":
      case "turn_aborted":
        if (last?.outcome !== null) break
        if (payload.type === "task_complete") last.error = payload.error?.message ?? last.error
        last.outcome = payload.type === "turn_aborted" ? "interrupted" : last.error === null ? "completed" : "failed"
        last.endedAt = timeOf(line.timestamp)
        break
      case "error":
        if (last?.outcome === null) last.error = payload.message
        break
      case "thread_rolled_back":
        // It counts the user's turns. A compaction after one of them goes with it.
        for (let left = payload.num_turns; left > 0 && this.all.length > 0; ) {
          const taken = this.all.splice(-1)
          this.rewound.push(...taken)
          if (taken.some(({ entries }) => entries.some(isPrompt))) left--
        }
        break
      case "token_count":
        this.#count(payload, found)
        break
      case "compacted": {
        // Older versions record the summary as a reply too, and do not mark it.
        const summarised = this.#lastReply !== "" && payload.message?.endsWith(`\n${this.#lastReply}`)
        while (summarised && last?.entries.at(-1)?.kind.startsWith("assistant/")) last.entries.pop()
        const turn = show("compaction", last?.outcome === null ? last : this.#begin(found, null, false))
        if (this.#lastInput !== undefined) turn.tokensBefore = this.#lastInput
        break
      }
      case "function_call":
      case "custom_tool_call":
      case "local_shell_call":
        note(show("item"), payload.call_id, {
          called: true,
          ...("name" in payload && isScript(payload) && { script: place }),
        })
        break
      case "function_call_output":
      case "custom_tool_call_output": {
        note(last, payload.call_id, { output: place })
        // A script stands after the items of the calls that it made.
        const script = last?.calls.get(payload.call_id)?.script
        const at = last?.entries.findLastIndex((entry) => entry.place === script) ?? -1
        if (at >= 0) last?.entries.push(...last.entries.splice(at, 1))
        break
      }
      case "patch_apply_end":
        note(last, payload.call_id, { account: place })
        break
      case "item_completed": {
        // A command that a turn left running ends under that turn's id.
        const turn = payload.turn_id ? this.all.findLast(({ id }) => id === payload.turn_id) : last
        if (!payload.item || turn === undefined) break
        if (turn.calls.get(payload.item.id)?.called) note(turn, payload.item.id, { account: place })
        else show("item", turn)
        break
      }
      case "reasoning":
      case "message_between_agents":
      case "web_search_call":
        show("item")
    }
  }

  /** `last` is one request. Codex repeats it when nothing new was spent, which leaves `total` as it was. */
  #count({ info }: Extract<Payload, { type: "token_count" }>, found: Placed): void {
    const { timestamp } = found.line
    if (!info) return
    const { total_token_usage: total, last_token_usage: last } = info
    const repeated = total.total_tokens === this.#totalTokens
    this.#totalTokens = total.total_tokens ?? 0
    const turn = this.all.at(-1) ?? this.#begin(found, null, false)
    turn.totalTokens = this.#totalTokens
    turn.heldTokens = last.total_tokens ?? undefined
    const usage = tokenUsage({
      input: (last.input_tokens ?? 0) - (last.cached_input_tokens ?? 0) - (last.cache_write_input_tokens ?? 0),
      cacheRead: last.cached_input_tokens,
      cacheWrite: last.cache_write_input_tokens,
      output: last.output_tokens,
      reasoning: last.reasoning_output_tokens,
    })
    if (repeated || usage.total === 0) return
    this.#lastInput = last.input_tokens ?? undefined
    const early = this.#holdsCopy && !this.#dated(turn.id) && Date.parse(timestamp ?? "") - this.#openedAt < COPY_MS
    if (!turn.copied && !early) turn.usage.push({ type: "usage", at: timeOf(timestamp), model: this.model, usage })
  }
}
