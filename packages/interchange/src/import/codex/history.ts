import { countsFault } from "../fields.ts"
import { type Place, type Problem, problem, problemIn, type Records, recordsIn } from "../jsonl.ts"
import { findRollout } from "./files.ts"
import { decodeLine, type Line } from "./lines.ts"

export interface Placed {
  readonly type: "line"
  readonly line: Line
  readonly place: Place
  readonly salvaged: boolean
  /** The thread whose file it is in. */
  readonly threadId: string | null
  /** Tokens that cannot be counted. Unlike other problems, that leaves the conversation whole. */
  readonly uncounted: Problem | null
}

/**
 * A thread's lines from its very start. A fork or a rewind leaves out what came before, and names the file that has
 * it. That file is cut by ordinal: a byte offset would not survive a change of line endings.
 */
export async function* historyOf(
  path: string,
  end = Number.POSITIVE_INFINITY,
  later: ReadonlyArray<string> = [],
  records: Records = recordsIn(path),
): AsyncGenerator<Placed | Problem> {
  const located = (found: Problem) => (later.length === 0 ? found : problemIn(path, found))
  let threadId: string | null = null
  let reached = -1
  let lastLine = 1
  for await (const found of records) {
    if (reached + 1 >= end) return
    if (found.type === "problem") {
      yield located(found)
      continue
    }
    const { place, salvaged, value } = found
    // The end of a torn line can be an inner object, which would pass for a record of the oldest form.
    if (salvaged && !("payload" in value) && reached >= 0) continue
    const line = decodeLine(value)
    const { payload } = line
    reached = line.ordinal ?? ("payload" in value ? Math.max(reached, 0) : reached)
    lastLine = place.line
    if (reached >= end) return
    if (payload.type === "malformed") {
      yield located(problem(place.line, `The ${payload.kind} record lacks what it should hold, and was left out.`))
      continue
    }
    const opens = payload.type === "session_meta" && threadId === null
    if (opens) threadId = payload.id
    const fault = countsFault(value, "payload", "info", "last_token_usage")
    const uncounted = fault === null ? null : located(problem(place.line, fault))
    yield { type: "line", line, place, salvaged, threadId, uncounted }
    if (!opens || !payload.history_base) continue

    const { thread_id: id, end_ordinal_exclusive: until } = payload.history_base
    const base = await findRollout(id, path)
    if (base !== null && base !== path && !later.includes(base)) {
      yield* historyOf(base, Math.min(end, until), [...later, path])
    } else {
      const missing = `The earlier turns are in rollout ${id}, which was not found. Put its file beside this one.`
      yield located(problem(place.line, missing))
    }
  }
  if (later.length > 0 && reached + 1 < end) yield located(problem(lastLine, "The file was cut short after this line."))
}
