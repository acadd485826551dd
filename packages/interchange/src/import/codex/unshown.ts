/** What a Codex thread spent on work that its conversation does not hold. */
import type { SessionPart } from "@heddle/core"
import * as Schema from "effect/Schema"
import { aside, counted, spentIn } from "../items.ts"
import { firstRecordIn, problemIn } from "../jsonl.ts"
import type { Turn } from "./entries.ts"
import { idsOf } from "./files.ts"
import { historyOf } from "./history.ts"
import { decodeLine } from "./lines.ts"
import { partsOf, type Reading, shownEntries, subagentParts } from "./parts.ts"
import { Turns } from "./Turns.ts"

const namesParent = Schema.is(Schema.Struct({ thread_spawn: Schema.Struct({ parent_thread_id: Schema.String }) }))

const parentOf = async (path: string): Promise<string | null> => {
  const { payload } = decodeLine(await firstRecordIn(path))
  if (payload.type !== "session_meta" || payload.source?.subagent === undefined) return null
  const { subagent } = payload.source
  return payload.parent_thread_id ?? (namesParent(subagent) ? subagent.thread_spawn.parent_thread_id : null)
}

export const spentBy = (turn: Turn, reading: Reading): AsyncGenerator<SessionPart> =>
  spentIn(turn.key, partsOf(turn, shownEntries(turn), reading))

/** The usage of the turns that a rewind left behind in the thread's other files. */
export async function* spentInOlderFiles(
  known: ReadonlyArray<Turn>,
  files: ReadonlyArray<string>,
  reading: Reading,
): AsyncGenerator<SessionPart> {
  const own = idsOf(reading.path)
  const keys = new Set(known.map(({ key }) => key))
  for (const path of files.filter((file) => idsOf(file).thread === own.thread && idsOf(file).rewind < own.rewind)) {
    const older = new Turns()
    for await (const problem of older.read(historyOf(path))) yield problemIn(path, problem)
    for (const turn of [...older.all, ...older.rewound]) {
      if (keys.has(turn.key)) continue
      keys.add(turn.key)
      yield* spentBy(turn, reading)
    }
  }
}

/** Counts the subagents that no call names, such as a reviewer, or one that a script started. */
export async function* unclaimedSubagents(
  threadId: string,
  files: ReadonlyArray<string>,
  reading: Reading,
): AsyncGenerator<SessionPart> {
  const family = new Set([threadId])
  let count = 0
  // Ids begin with their time, so a subagent comes after whoever started it.
  const later = files.filter((file) => idsOf(file).thread > threadId)
  for (const path of later.sort((a, b) => idsOf(a).thread.localeCompare(idsOf(b).thread))) {
    const { thread } = idsOf(path)
    if (!family.has((await parentOf(path)) ?? "")) continue
    family.add(thread)
    if (reading.shown.has(thread)) continue
    count += 1
    yield* spentIn(thread, subagentParts(path, reading))
  }
  if (count > 0) {
    yield aside(
      "left_out",
      `Left out: the work of ${counted(count, "subagent")} that no call names. Its tokens count here.`,
    )
  }
}
