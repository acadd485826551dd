import { SqlError } from "@effect/sql/SqlError"
import type { Session } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import type { QueryResult } from "pg"
import { dialect, sql } from "./dialect.ts"
import type { Link } from "./Link.ts"

/** The statements that the server has answered with no columns. The first use of each is waited for, to learn that. */
const rowless = new Set<string>()

/** It bounds the memory that unanswered statements hold. */
const MOST_UNANSWERED = 64

/** The statements of one transaction. Only those that give rows are waited for, so most writes take one round trip. */
export class Pipeline {
  /** The first. Every later statement fails too, because the transaction is aborted. */
  failure: { readonly cause: unknown; readonly text: string } | null = null
  readonly #link: Link
  readonly #mostUnanswered: number

  /** The end of a read is not waited for, so each of its statements is. */
  constructor(link: Link, kind: "read" | "write") {
    this.#link = link
    this.#mostUnanswered = kind === "write" ? MOST_UNANSWERED : 0
  }

  /** Gives null if it failed. */
  send(text: string, values?: ReadonlyArray<unknown>): Promise<QueryResult | null> {
    return this.#link.send(text, values).catch((cause) => {
      this.failure ??= { cause, text }
      return null
    })
  }

  readonly session: Session["Type"] = {
    sql,
    dialect,
    run: (statement) =>
      Effect.suspend(() => {
        const [text, values] = statement.compile()
        const answer = this.send(text, values)
        const hasRoom = this.#link.sent - this.#link.answered < this.#mostUnanswered
        if (hasRoom && rowless.has(text)) return Effect.succeed([])
        return Effect.flatMap(
          Effect.promise(() => answer),
          (result) => {
            if (result === null) return new SqlError({ cause: this.failure?.cause })
            if (result.fields.length === 0) rowless.add(text)
            return Effect.succeed(result.rows)
          },
        )
      }),
  }
}
