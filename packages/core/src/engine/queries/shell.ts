import { type HeddleError, type Input, InvalidRequest, type Output, type ShellRow } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ThreadState } from "../../domain/thread.ts"
import { shellRowOf } from "../../projection/thread.ts"
import { Database } from "../../store/Database.ts"
import { listThreads } from "../../store/threads.ts"
import { folderOf } from "../../workspace/folders.ts"
import { type Commit, Feed } from "../Feed.ts"
import { Settings } from "../Settings.ts"
import { makeBell } from "./bell.ts"
import { DEFAULT_PAGE } from "./pages.ts"

const positionOf = (cursor: string | undefined): Effect.Effect<number, InvalidRequest> => {
  if (cursor === undefined) return Effect.succeed(Number.MAX_SAFE_INTEGER)
  if (/^before-\d{1,15}$/.test(cursor)) return Effect.succeed(Number(cursor.slice("before-".length)))
  return new InvalidRequest({
    field: "cursor",
    message: "cursor: this is not a cursor. Give one that shell.get returned.",
  })
}

/** In order of creation, so that activity between two pages moves no thread across them. */
export const getShell = (
  input: Input<"shell.get">,
): Effect.Effect<Output<"shell.get">, HeddleError, Database | Settings> =>
  Effect.gen(function* () {
    const { data } = yield* Settings
    const { limit = DEFAULT_PAGE } = input
    const found = yield* (yield* Database).read(listThreads(input, yield* positionOf(input.cursor), limit + 1))
    const page = found.slice(0, limit)
    return {
      threads: page.map(({ thread }) => shellRowOf(thread, folderOf(data, thread))),
      cursor: found.length > limit ? `before-${page.at(-1)?.position}` : null,
    }
  })

const matches = (
  thread: ThreadState,
  { projectId, rootThreadId, archived = false }: Input<"shell.subscribe">,
): boolean =>
  !thread.deleted &&
  thread.archived === archived &&
  (projectId === undefined || thread.settings.projectId === projectId) &&
  (rootThreadId === undefined || thread.rootThreadId === rootThreadId)

/** A row that leaves the filter is sent one last time, so that the subscriber can drop it. */
const concerns = ({ before, thread }: Commit, filter: Input<"shell.subscribe">): boolean =>
  matches(thread, filter) || (before !== null && matches(before, filter))

/** The page that `shell.get` gives, then each row that changes. A slow subscriber gets only the newest form of each. */
export const subscribeToShell = (
  input: Input<"shell.subscribe">,
): Stream.Stream<ShellRow, HeddleError, Database | Feed | Settings> =>
  Effect.gen(function* () {
    const { data } = yield* Settings
    const bell = yield* makeBell
    const changed = new Map<string, ThreadState>()
    yield* (yield* Feed).onCommit((commit) => {
      if (!concerns(commit, input)) return
      changed.set(commit.thread.id, commit.thread)
      bell.ring()
    })

    const { threads } = yield* getShell(input)
    const listedAt = new Map(threads.map((row) => [row.id, row.sequence]))
    const takeChanged = Effect.map(bell.await, () => {
      const news = [...changed.values()].filter((thread) => thread.sequence > (listedAt.get(thread.id) ?? 0))
      changed.clear()
      return news.map((thread) => shellRowOf(thread, folderOf(data, thread)))
    })
    return Stream.concat(Stream.fromIterable(threads), Stream.flattenIterables(Stream.repeatEffect(takeChanged)))
  }).pipe(Stream.unwrapScoped)
