import type { Fragment } from "@effect/sql/Statement"
import type { Term } from "../search/words.ts"
import type { Query } from "./Database.ts"

export interface Document {
  readonly id: number
  readonly words: ReadonlyArray<string>
}

export interface SearchIndex {
  readonly add: (documents: ReadonlyArray<Document>) => Query<unknown>
  readonly remove: (documents: ReadonlyArray<Document>) => Query<unknown>
  readonly removeAll: Query<unknown>
  /** The documents that hold every term: the best first, and of equals the newest. None of an unfinished import. */
  readonly find: (terms: ReadonlyArray<Term>, limit: number) => Query<ReadonlyArray<number>>
  readonly readIds: Query<ReadonlyArray<number>>
  /** How often it has each word. */
  readonly readWordCounts: Query<ReadonlyArray<{ readonly word: string; readonly count: number }>>
}

/** What the databases say differently. Columns and paths become part of the statement, so they are never input. */
export interface Dialect {
  /** The string at a path, such as `base.runId`, in a column of JSON. */
  readonly textAt: (column: string, path: string) => Fragment
  readonly integerAt: (column: string, path: string) => Fragment
  /** A column that holds a JSON object of strings, in the form that `withEntry` gives. */
  readonly objectIn: (column: string) => Fragment
  /** Such an object with one entry set. Null counts as empty. */
  readonly withEntry: (column: string, key: Fragment, value: Fragment) => Fragment
  /** Such an object as a table of `key` and `value`. */
  readonly entriesOf: (column: string) => Fragment
  /** A table of `value`, from a single parameter. */
  readonly tableOf: (values: ReadonlyArray<string>) => Fragment
  /** A left join that finds each row's partners by the whole condition, however few rows a thread is thought to have. */
  readonly lookUp: (table: string, alias: string, condition: Fragment) => Fragment
  /** Follows a table's name, where the planner needs telling. */
  readonly indexedBy: (index: string) => Fragment
  /** A query for each string that stands under one of the keys, at any depth of any content. */
  readonly blobIdsUnder: (keys: ReadonlyArray<string>) => Fragment

  readonly search: SearchIndex

  /** What the database's own check of its pages finds. */
  readonly readBadPages: Query<ReadonlyArray<string>>
  /** The room that the store takes, and how much of it `compact` would free, as far as that is known. */
  readonly readSize: Query<{ readonly bytes: number; readonly freeBytes: number }>
  /** Rewrites the store, so that erased text leaves its files. It ends the caller's transaction and begins another. */
  readonly compact: Query<unknown>
}
