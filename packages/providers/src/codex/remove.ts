import { readdir, readFile, stat } from "node:fs/promises"
import { join } from "node:path"
import { dropDeletedRows, type ProviderError, type Removal } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type AppServer, CLIENT_NAME } from "./appServer.ts"

const ABSENT = /no rollout found|invalid thread id/
const HAS_FORKS = /forked history still references it/
/** A fork's file leaves out what it has from its source, so one with no turn is small. */
const LARGEST_UNUSED = 2 ** 20

const decodeOwnFork = Schema.decodeOption(
  Schema.parseJson(
    Schema.Struct({
      payload: Schema.Struct({
        id: Schema.String,
        forked_from_id: Schema.String,
        originator: Schema.Literal(CLIENT_NAME),
      }),
    }),
  ),
)

/** Empty if it cannot be read, as when Codex runs in a container. */
const namesIn = (folder: string, recursive = false): Promise<ReadonlyArray<string>> =>
  readdir(folder, { recursive }).catch(() => [])

/** The forks that Heddle made for a run which was stopped or killed before it began. They are in no log. */
const unusedForksOf = async (home: string, sourceIds: ReadonlyArray<string>): Promise<ReadonlyArray<string>> => {
  const found: Array<string> = []
  for (const name of await namesIn(join(home, "sessions"), true)) {
    const path = join(home, "sessions", name)
    const stats = await stat(path).catch(() => null)
    if (!stats?.isFile() || stats.size > LARGEST_UNUSED) continue
    const text = await readFile(path, "utf8").catch(() => "")
    const fork = Option.getOrNull(decodeOwnFork(text.slice(0, text.indexOf("\n"))))?.payload
    if (fork && sourceIds.includes(fork.forked_from_id) && !text.includes('"task_started"')) found.push(fork.id)
  }
  return found
}

/** Codex removes a thread with its sub-agents' threads, and refuses while a fork's file points at its own. */
export const removeThreads = (
  { rpc, home }: AppServer,
  threadIds: ReadonlyArray<string>,
): Effect.Effect<ReadonlyMap<string, Removal>, ProviderError> =>
  Effect.gen(function* () {
    const removals = new Map<string, Removal>()
    const hasForks = (threadId: string): boolean => {
      const removal = removals.get(threadId)
      return typeof removal === "object" && HAS_FORKS.test(removal.kept)
    }
    const removeEach = (ids: ReadonlyArray<string>) =>
      // Ids begin with their time, so a fork comes before its source.
      Effect.forEach(ids.toSorted().toReversed(), (threadId) =>
        rpc.call("thread/delete", { threadId }, Schema.Unknown).pipe(
          Effect.as<Removal>("removed"),
          Effect.catchTag("Rejected", ({ message }) =>
            Effect.succeed<Removal>(ABSENT.test(message) ? "absent" : { kept: `Codex said: ${message}` }),
          ),
          Effect.map((removal) => removals.set(threadId, removal)),
        ),
      )

    yield* removeEach(threadIds)
    if (home === undefined) return removals
    const held = threadIds.filter(hasForks)
    if (held.length > 0) yield* removeEach([...held, ...(yield* Effect.promise(() => unusedForksOf(home, held)))])
    if ([...removals.values()].includes("removed")) {
      const files = (yield* Effect.promise(() => namesIn(home))).filter((name) => name.endsWith(".sqlite"))
      yield* Effect.forEach(files, (name) => dropDeletedRows(join(home, name)))
    }
    return removals
  })
