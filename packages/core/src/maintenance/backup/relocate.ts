import { rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { type Query, query } from "../../store/Database.ts"
import { linkedFoldersIn, reattach } from "../../workspace/worktrees/links.ts"
import { recordFile } from "../../workspace/worktrees/record.ts"
import { privatePathIn } from "./privatePath.ts"

/**
 * The log names an isolated fork's folder by its whole path, which would lead the fork back into the data folder
 * that was backed up. Gives the number of events that it changed.
 */
export const relocateLog = (draft: string, data: string): Query<number> =>
  Effect.gen(function* () {
    const move = (path: unknown): unknown => {
      const inside = typeof path === "string" ? privatePathIn(draft, path) : undefined
      return inside === undefined ? path : join(data, inside)
    }
    const revive = (key: string, value: unknown): unknown => {
      if (key === "copyOf" && Array.isArray(value)) return value.map(move)
      return key === "worktreePath" ? move(value) : value
    }
    const rows = yield* query(
      (sql) => sql<{ id: number; body: string }>`
        SELECT c.id, c.body FROM events e JOIN contents c USING (thread_id, sequence)
        WHERE e.type IN ('thread.created', 'thread.updated', 'run.baselined') AND c.body LIKE '%/folders/%'`,
    )
    const moved = rows.flatMap(({ id, body }) => {
      const next = JSON.stringify(JSON.parse(body, revive))
      return next === body ? [] : [{ id, next }]
    })
    for (const { id, next } of moved) yield* query((sql) => sql`UPDATE contents SET body = ${next} WHERE id = ${id}`)
    return moved.length
  })

/** Connects the worktrees to their repositories. One that cannot be becomes a plain folder, with a warning. */
export const relocateWorktrees = async (data: string): Promise<ReadonlyArray<string>> => {
  const warnings = []
  for (const linked of await linkedFoldersIn(data)) {
    const { folder, worktree } = linked
    const reason = await reattach(linked, worktree.repository)
    if (reason === undefined) continue
    for (const file of [join(folder, ".git"), recordFile(folder)]) await rm(file)
    warnings.push(`${folder} has its files, but is no longer a worktree on ${worktree.branch}: ${reason}.`)
  }
  return warnings
}
