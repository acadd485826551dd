import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type Anchor, nativeWays } from "../projection/nativeWays.ts"
import type { RunRow } from "../projection/tables.ts"
import type { PortableHistory, Provider, SessionOrigin } from "../provider/port.ts"
import type { Transaction } from "../store/Database.ts"
import { findAnchor } from "./anchor.ts"
import type { Budgets } from "./budget.ts"
import { missedHistory, NO_HISTORY } from "./portable.ts"

/** How a run can get its history from the provider's own sessions. */
export interface Route {
  readonly anchor: Anchor | null
  /** Best first. With none, the session is a new one. */
  readonly origins: ReadonlyArray<SessionOrigin>
  /** What a session that opens at the anchor lacks. */
  readonly missed: PortableHistory
  /** Why a native session that exists is not worth opening. */
  readonly passedOver: string | null
}

export const NEW_SESSION: Route = { anchor: null, origins: [], missed: NO_HISTORY, passedOver: null }

const PASSED_OVER = {
  compacted: "The thread was compacted, and goes on from its summary in a new session.",
  restored: "The thread was restored from a backup, and the provider's own session may have gone on since.",
  too_long: "The runs that the provider's own session missed do not fit beside what it holds.",
}

export const findRoute = (
  read: Transaction,
  threadId: string,
  parent: RunRow,
  { instanceId, driver, capabilities }: Provider,
  budgets: Budgets,
): Effect.Effect<Route, StorageFailed> =>
  Effect.gen(function* () {
    const anchor = yield* read(findAnchor(parent, instanceId))
    if (anchor === null) return NEW_SESSION
    const madeBy = anchor.providerThread.driver
    if (madeBy !== driver) {
      const passedOver = `Provider "${instanceId}" had the driver "${madeBy}" before, whose sessions "${driver}" cannot open.`
      return { ...NEW_SESSION, passedOver }
    }

    const missed = capabilities.readsLog
      ? NO_HISTORY
      : yield* missedHistory(read, anchor.run, parent, budgets, capabilities.images)
    if (typeof missed === "string") return { ...NEW_SESSION, passedOver: PASSED_OVER[missed] }
    const origins = nativeWays(threadId, anchor, capabilities)
    const passedOver = origins.length === 0 && anchor.predatesRestore ? PASSED_OVER.restored : null
    return { anchor, origins, missed, passedOver }
  })
