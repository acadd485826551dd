import { groupBy } from "effect/Array"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Removal } from "../provider/port.ts"
import { Settings } from "../Settings.ts"
import { Database } from "../store/Database.ts"
import { finishErasures } from "../store/erase.ts"
import { dropSpentSessions, readSpentSessions, type SpentSession } from "../store/views/sessions.ts"
import { Registry } from "./Registry.ts"
import { Sessions } from "./runs/Sessions.ts"
import { concealed } from "./runs/secrets.ts"

/** How long a delete waits for the removal, which then goes on without it. */
const WAIT = "20 seconds"
/** In a cluster, how often a runner looks for what the others' deletes have left on its machine, and for how long. */
const POLL_MS = Duration.toMillis("1 minute")
const SOUGHT_MS = Duration.toMillis("7 days")

const keyOf = ({ instance_id, native_id }: SpentSession): string => JSON.stringify([instance_id, native_id])

const warn = ({ instance_id, native_id }: SpentSession, reason: string) =>
  Effect.flatMap(concealed(reason), (said) =>
    Effect.logWarning(
      `Provider "${instance_id}" still has the session ${native_id} of a deleted thread. Heddle tries again at the next delete or start. ${said}`,
    ),
  )

/**
 * Removes the native sessions that deletes have left spent. They are noted as its erasure ends, and the note goes
 * only after the session, so whatever a kill or a failure leaves is tried again at the next start and the next delete.
 * At the start it first finishes any erasure that was cut off.
 * `owns` is given in a cluster, where a session that is absent here may lie on another machine.
 */
export class SessionRemover extends Effect.Service<SessionRemover>()("heddle/SessionRemover", {
  scoped: (owns: ((threadId: string) => boolean) | undefined) =>
    Effect.gen(function* () {
      const { read, write } = yield* Database
      const registry = yield* Registry
      const sessions = yield* Sessions
      const settings = yield* Settings
      const scope = yield* Effect.scope
      const alone = (yield* Effect.makeSemaphore(1)).withPermits(1)
      /** What came of those that are still noted. */
      const tried = new Map<string, Removal>()

      /** Gives those that need no note any more. They are all of one instance and driver. */
      const removeAll = (spent: readonly [SpentSession, ...Array<SpentSession>], now: number) =>
        Effect.gen(function* () {
          const [{ instance_id, driver }] = spent
          const provider = yield* registry.hold(instance_id)
          if (provider.driver !== driver) return []
          if (provider.removeSessions === undefined) return spent
          // A program that still has a session open would write it again as it ends.
          yield* Effect.forEach(new Set(spent.map(({ thread_id }) => thread_id)), sessions.close)
          const nativeIds = spent.map(({ native_id }) => native_id)
          const removals = yield* Effect.catchAll(provider.removeSessions(nativeIds), ({ message }) =>
            Effect.succeed(new Map<string, Removal>(nativeIds.map((id) => [id, { kept: message }]))),
          )
          return yield* Effect.filter(spent, (session) => {
            const removal = removals.get(session.native_id) ?? "absent"
            const isSought = removal === "absent" && owns !== undefined && now - session.at < SOUGHT_MS
            if (typeof removal === "string" && !isSought) return Effect.succeed(true)
            tried.set(keyOf(session), removal)
            return Effect.as(typeof removal === "string" ? Effect.void : warn(session, removal.kept), false)
          })
        }).pipe(
          Effect.scoped,
          // The instance may be set again.
          Effect.catchTag("ProviderNotFound", () => Effect.succeed([])),
        )

      const sweep = (skips: (last: Removal) => boolean) =>
        Effect.gen(function* () {
          const now = yield* Clock.currentTimeMillis
          const due = (yield* read(readSpentSessions)).filter((session) => {
            const last = tried.get(keyOf(session))
            // Its own runner goes first, and may not have closed it yet.
            const isOthers = owns?.(session.thread_id) === false && now - session.at < POLL_MS
            return !isOthers && (last === undefined || !skips(last))
          })
          for (const spent of Object.values(groupBy(due, ({ instance_id, driver }) => `${driver} ${instance_id}`))) {
            const done = yield* removeAll(spent, now)
            if (done.length > 0) yield* write(dropSpentSessions(done))
            for (const session of done) tried.delete(keyOf(session))
          }
        }).pipe(
          alone,
          Effect.catchAll(({ message }) =>
            Effect.logWarning(`The sessions of deleted threads stay for now. ${message}`),
          ),
          Effect.provideService(Registry, registry),
          Effect.provideService(Settings, settings),
          Effect.interruptible,
        )

      const untried = sweep(() => true)
      const leftOver = finishErasures.pipe(
        Effect.catchAll(({ message }) => Effect.logWarning(message)),
        Effect.interruptible,
        Effect.zipRight(untried),
      )
      yield* Effect.forkScoped(
        owns === undefined ? leftOver : Effect.forever(Effect.zipRight(leftOver, Effect.sleep(POLL_MS))),
      )

      const waitFor = (sweeping: Effect.Effect<void>): Effect.Effect<void> =>
        Effect.forkIn(sweeping, scope).pipe(
          Effect.flatMap((fiber) => Effect.timeoutOption(Effect.interruptible(fiber.await), WAIT)),
          Effect.asVoid,
        )

      return {
        /** Returns once the spent sessions are gone, or after a while. */
        afterDelete: waitFor(sweep((last) => last === "absent")),
        /** The same, without a second try at any. */
        settled: waitFor(untried),
      }
    }),
}) {}
