/** Which runs of deleted threads the living ones still depend on. */
import type { Fragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import type { Needs } from "../../domain/redact.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { type Query, query, type Sql } from "../Database.ts"
import type { Dialect } from "../dialect.ts"
import { readLivingFamily } from "./threads.ts"
import { isOnPath } from "./tree.ts"

type Links = ReadonlyArray<"parent_id" | "files_parent_id">

/** After a rollback of the conversation alone, the files come from runs that are on no path. */
const BOTH_LINKS: Links = ["parent_id", "files_parent_id"]

const idsOf = (rows: ReadonlyArray<{ readonly id: string }>): ReadonlySet<string> => new Set(rows.map(({ id }) => id))

/** The owner's runs that the links lead to from the starts. No link leads to a younger thread, so older ones end a walk. */
const reached = (ownerId: string, starts: (sql: Sql, dialect: Dialect) => Fragment, links: Links) =>
  query(
    (sql, dialect) => sql<{ id: string }>`
      WITH RECURSIVE reached (id, thread_id, parent_id, files_parent_id) AS (
        SELECT id, thread_id, parent_id, files_parent_id FROM runs WHERE id IN (${starts(sql, dialect)})
        UNION
        SELECT next.id, next.thread_id, next.parent_id, next.files_parent_id
        FROM reached JOIN runs next ON next.id IN (${sql.csv(links.map((link) => sql`reached.${sql(link)}`))})
        WHERE reached.thread_id = ${ownerId}
          OR (SELECT position FROM streams WHERE thread_id = reached.thread_id)
            > (SELECT position FROM streams WHERE thread_id = ${ownerId}))
      SELECT id FROM reached WHERE thread_id = ${ownerId}`,
  ).pipe(Effect.map(idsOf))

/** The thread's runs that the family's living threads inherit. */
const inherited = ({ id, rootThreadId }: ThreadState, links: Links) =>
  reached(
    id,
    (sql, { textAt }) =>
      sql`SELECT ${textAt("state", "base.runId")} FROM threads WHERE root_thread_id = ${rootThreadId} AND deleted = 0`,
    links,
  )

/** Other threads' runs that the thread met in their folders, and that can still be rolled back. */
const witnessedBy = (threadId: string) =>
  query(
    (sql) => sql<{ id: string }>`
      SELECT runs.id FROM "overlaps" o JOIN runs ON runs.id = o.run_id
      WHERE o.thread_id = ${threadId} AND runs.thread_id <> ${threadId}
        AND (runs.snapshot_before IS NOT NULL OR runs.ended_at IS NULL)`,
  ).pipe(Effect.map(idsOf))

/** What must stay of a deleted thread's log. It only ever shrinks, so an old answer errs on the side of keeping. */
export const readNeeds = (thread: ThreadState): Query<Needs> =>
  Effect.gen(function* () {
    const shown = yield* inherited(thread, ["parent_id"])
    const passed = yield* inherited(thread, BOTH_LINKS)
    const witnessed = yield* witnessedBy(thread.id)
    return { conversation: (runId) => shown.has(runId), files: (runId) => passed.has(runId) || witnessed.has(runId) }
  })

/** Whether a living thread inherits all that this one did, so that its delete frees no run of its ancestors. */
export const hasHeir = ({ base, rootThreadId }: ThreadState): Query<boolean> =>
  base === null
    ? Effect.succeed(true)
    : Effect.flatMap(readLivingFamily(rootThreadId), (family) =>
        Effect.exists(family, (living) => isOnPath(base, living.base?.runId ?? null)),
      )

/** The runs of an ancestor that the thread depended on. */
export const readRunsUsed = ({ base }: ThreadState, ancestorId: string): Query<ReadonlySet<string>> =>
  reached(ancestorId, (sql) => sql`${base?.runId ?? null}`, BOTH_LINKS)
