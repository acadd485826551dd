import type { SessionFacts } from "@heddle/core"
import { timeOf, titleFrom } from "../fields.ts"
import { recordsIn } from "../jsonl.ts"
import { decodeLine, isMessage, isSynthetic, type Line } from "./lines.ts"
import { saidIn } from "./said.ts"

const TAIL_BYTES = 32 * 1024

/** What lines say of the session as a whole. */
export class Facts {
  #facts: SessionFacts = { format: "claude", nativeId: null, title: null, cwd: null, model: null, startedAt: null }
  #titles: Partial<Record<"custom" | "made" | "prompt" | "command", string | null>> = {}
  /** Whether there is a message that is not a subagent's. */
  spoken = false

  /** A `summary` line can be about any session, so it is only given here once its leaf is known to be in this one. */
  summarised(summary: string): void {
    this.#titles.made ??= summary
  }

  add(line: Line): void {
    if (line.customTitle) this.#titles.custom = line.customTitle
    if (line.aiTitle) this.#titles.made = line.aiTitle
    if (!isMessage(line) || line.isSidechain) return
    this.spoken = true
    const { nativeId, cwd, model, startedAt } = this.#facts
    this.#facts = {
      ...this.#facts,
      // A resumed session of an older version begins with lines that name the one before it.
      nativeId: line.sessionId ?? nativeId,
      cwd: cwd ?? line.cwd ?? null,
      model: isSynthetic(line) ? model : (line.message?.model ?? model),
      startedAt: startedAt ?? timeOf(line.timestamp),
    }
    const said = line.type === "user" && !this.prompted ? saidIn(line) : null
    if (said?.type === "prompt" || said?.type === "command") this.#titles[said.type] ??= titleFrom(said.prompt.text)
  }

  get prompted(): boolean {
    return Boolean(this.#titles.prompt)
  }

  get session(): SessionFacts {
    const { custom, made, prompt, command } = this.#titles
    return { ...this.#facts, title: titleFrom(custom ?? made ?? prompt ?? command ?? "") }
  }
}

/** From the two ends of a file, to list it. Null if it holds no conversation of its own. */
export const glanceAtClaude = async (path: string, bytes: number): Promise<SessionFacts | null> => {
  const facts = new Facts()
  for await (const found of recordsIn(path)) {
    if (found.type === "record") facts.add(decodeLine(found.value))
    if (facts.prompted) break
  }
  if (!facts.spoken) return null
  for await (const found of recordsIn(path, Math.max(0, bytes - TAIL_BYTES))) {
    if (found.type === "record" && !found.salvaged) facts.add(decodeLine(found.value))
  }
  return facts.session
}
