/** The full-text index. All the SQL of search that only SQLite understands is here. */
import * as Effect from "effect/Effect"
import type { Phrase, Term } from "../../search/words.ts"
import { type Query, query } from "../Database.ts"
import type { Document, SearchIndex } from "../dialect.ts"
import { insertRows } from "../insert.ts"

export const ftsSchema: ReadonlyArray<string> = [
  // It keeps no text. Heddle finds the words itself, and `ascii` only splits them at the spaces again.
  `CREATE VIRTUAL TABLE search_index USING fts5(words, content = '', tokenize = 'ascii')`,
  // Otherwise a delete would only add a marker, and the words would stay in the index's pages.
  `INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1)`,
  // Each segment repeats the words that it shares with the others, so fewer segments make a smaller index.
  `INSERT INTO search_index (search_index, rank) VALUES ('automerge', 2)`,
  `CREATE VIRTUAL TABLE search_words USING fts5vocab(search_index, row)`,
]

/** An id lower than the one before makes FTS5 start a new segment. */
const rowsOf = (documents: ReadonlyArray<Document>) =>
  documents.map(({ id, words }) => ({ rowid: id, words: words.join(" ") })).sort((a, b) => a.rowid - b.rowid)

const addDocuments = (documents: ReadonlyArray<Document>): Query<void> => insertRows("search_index", rowsOf(documents))

const removeDocuments = (documents: ReadonlyArray<Document>): Query<void> =>
  insertRows(
    "search_index",
    rowsOf(documents).map((row) => ({ search_index: "delete", ...row })),
  )

const removeAllDocuments: Query<unknown> = query(
  (sql) => sql`INSERT INTO search_index (search_index) VALUES ('delete-all')`,
)

/**
 * Writes the index anew, since the first letters of a removed word can stay on as the key of a page.
 * `optimize` leaves a lone segment as it is, so a passing document makes a second one.
 */
export const rewriteIndex: Query<unknown> = Effect.all([
  addDocuments([{ id: 0, words: ["0"] }]),
  query((sql) => sql`INSERT INTO search_index (search_index) VALUES ('optimize')`),
  removeDocuments([{ id: 0, words: ["0"] }]),
])

/** Words hold no quotes. An open phrase is asked for whole too, so that a whole word ranks above a longer one. */
const expressionsOf = ({ words, open }: Phrase): ReadonlyArray<string> => {
  const whole = `"${words.join(" ")}"`
  return open ? [whole, `${whole}*`] : [whole]
}

const findDocuments = (terms: ReadonlyArray<Term>, limit: number): Query<ReadonlyArray<number>> => {
  const expression = terms.map((term) => `(${term.flatMap(expressionsOf).join(" OR ")})`).join(" AND ")
  return query(
    (sql) => sql<{ id: number }>`
      SELECT rowid AS id FROM search_index WHERE search_index MATCH ${expression} AND rowid NOT IN (
        SELECT c.id FROM stagings s CROSS JOIN contents c ON c.thread_id = s.thread_id AND c.sequence > s.sequence)
      ORDER BY bm25(search_index), rowid DESC LIMIT ${limit}`,
  ).pipe(Effect.map((rows) => rows.map(({ id }) => id)))
}

const readDocumentIds: Query<ReadonlyArray<number>> = query(
  (sql) => sql<{ id: number }>`SELECT rowid AS id FROM search_index`,
).pipe(Effect.map((rows) => rows.map(({ id }) => id)))

const readWordCounts: SearchIndex["readWordCounts"] = query(
  (sql) => sql<{ word: string; count: number }>`SELECT term AS word, cnt AS count FROM search_words`,
)

export const ftsIndex: SearchIndex = {
  add: addDocuments,
  remove: removeDocuments,
  removeAll: removeAllDocuments,
  find: findDocuments,
  readIds: readDocumentIds,
  readWordCounts,
}
