/**
 * The search index. A document is its words as text, which decides what matches. A GIN index of those words, with no
 * positions, narrows the documents to look at. So none of tsvector's limits on positions and length applies.
 */
import type { Phrase, SearchIndex, Term } from "@heddle/core/ports"
import { insertRows, query } from "@heddle/core/ports"
import * as Effect from "effect/Effect"

/** No word has this sign. It stands for all the words of a document that is too long for a tsvector. */
const ANY_WORD = "*"

const WORDS = "string_to_array(btrim(words), ' ')"
const LEXEMES = `array_to_tsvector(CASE WHEN octet_length(words) > 500000 THEN ARRAY['${ANY_WORD}'] ELSE ${WORDS} END)`

export const searchSchema: ReadonlyArray<string> = [
  `CREATE TABLE search_index (id bigint PRIMARY KEY, word_count bigint NOT NULL, words text COLLATE "C" NOT NULL)`,
  // Each search reads the whole pending list, and one write pays for emptying it, so it is kept short.
  `CREATE INDEX search_words ON search_index USING gin ((${LEXEMES})) WITH (gin_pending_list_limit = 256)`,
  `ALTER INDEX search_words ALTER 1 SET STATISTICS 0`,
]

/** Words hold no quotes and no backslashes. */
const candidatesFor = ({ words, open }: Phrase): string =>
  `${words.map((word) => `'${word}'`).join(" & ")}${open ? ":*" : ""}`

/** An open phrase is looked for whole too, so that a whole word ranks above a longer one. */
const patternsOf = ({ words, open }: Phrase): ReadonlyArray<string> => {
  const start = ` ${words.join(" ")}`
  return open ? [`${start} `, start] : [`${start} `]
}

/** The score is BM25 with its usual constants, as if all words were equally rare and a typical message had 100. */
const find = (terms: ReadonlyArray<Term>, limit: number) => {
  const candidates = terms.map((term) => `(${term.map(candidatesFor).join(" | ")})`).join(" & ")
  const patterns = terms.flatMap((term, index) => term.flatMap(patternsOf).map((pattern) => ({ pattern, term: index })))
  return query(
    (sql) => sql<{ id: number }>`
      SELECT d.id FROM search_index d, LATERAL (
        SELECT count(DISTINCT term) AS terms, sum(hits / (hits + 1.2 * (0.25 + 0.75 * word_count::float8 / 100))) AS score
        FROM (
          SELECT term, (octet_length(words) - octet_length(replace(words, pattern, ''))) / octet_length(pattern) AS hits
          FROM unnest(${patterns.map(({ pattern }) => pattern)}::text[], ${patterns.map(({ term }) => term)}::int[])
            AS wanted (pattern, term)
          OFFSET 0) counted
        WHERE hits > 0) found
      WHERE ${sql.literal(LEXEMES)} @@ ${`${candidates} | '${ANY_WORD}'`}::tsquery AND found.terms = ${terms.length}
        AND d.id NOT IN (
          SELECT c.id FROM stagings s JOIN contents c ON c.thread_id = s.thread_id AND c.sequence > s.sequence)
      ORDER BY found.score DESC, d.id DESC LIMIT ${limit}`,
  )
}

const idsOf = (rows: ReadonlyArray<{ readonly id: number }>): ReadonlyArray<number> => rows.map(({ id }) => id)

export const searchIndex: SearchIndex = {
  add: (documents) =>
    insertRows(
      "search_index",
      documents.map(({ id, words }) => ({ id, word_count: words.length, words: ` ${words.join(" ")} ` })),
    ),
  remove: (documents) => query((sql) => sql`DELETE FROM search_index WHERE id = ANY (${idsOf(documents)})`),
  removeAll: query((sql) => sql`DELETE FROM search_index`),
  find: (terms, limit) => Effect.map(find(terms, limit), idsOf),
  readIds: Effect.map(
    query((sql) => sql<{ id: number }>`SELECT id FROM search_index`),
    idsOf,
  ),
  readWordCounts: query(
    (sql) => sql<{ word: string; count: number }>`
      SELECT word, count(*) AS count FROM search_index, unnest(${sql.literal(WORDS)}) word GROUP BY word`,
  ),
}
