import type { HeddleApi, KnownEvent, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { nextTurnOfEventLoop } from "../eventLoop.ts"
import { Settings } from "../Settings.ts"
import { Database } from "../store/Database.ts"
import { readThreadMarks, type ThreadMark } from "../store/log/marks.ts"
import { Owners } from "../thread/Owners.ts"

export type { ThreadMark }

export interface ObservedLog {
  /** For reading. It still answers while the engine closes. */
  readonly api: HeddleApi
  /** The data folder, as an absolute path. */
  readonly data: string
  /** Every thread, newest first, deleted ones too. */
  readonly threads: Effect.Effect<ReadonlyArray<ThreadMark>, StorageFailed>
  /** The listener is called synchronously, so it must only take note. */
  readonly onCommit: (
    listener: (thread: ThreadMark, events: ReadonlyArray<KnownEvent>) => void,
  ) => Effect.Effect<unknown, never, Scope.Scope>
}

/** Follows the log. Its scope closes once the engine has ended its runs, and before the store closes. */
export type Observer = (log: ObservedLog) => Effect.Effect<unknown, never, Scope.Scope>

const THREADS_PER_PAGE = 500

export const observedLog = (api: HeddleApi): Effect.Effect<ObservedLog, never, Database | Owners | Settings> =>
  Effect.map(Effect.all([Database, Owners, Settings]), ([{ read }, owners, { data }]) => ({
    api,
    data,
    threads: Effect.gen(function* () {
      const threads: Array<ThreadMark> = []
      let before: number | undefined = Number.MAX_SAFE_INTEGER
      while (before !== undefined) {
        // A read blocks the event loop, so a start and its commands go on between the pages.
        yield* nextTurnOfEventLoop
        const page: ReadonlyArray<ThreadMark & { readonly position: number }> = yield* read(
          readThreadMarks(before, THREADS_PER_PAGE),
        )
        threads.push(...page)
        before = page[THREADS_PER_PAGE - 1]?.position
      }
      return threads
    }),
    onCommit: (listener) => owners.onCommit(({ thread, events }) => listener(thread, events)),
  }))
