import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { Settings } from "../../Settings.ts"
import { Owners } from "../../thread/Owners.ts"
import { usableMcpServers } from "../capabilities.ts"
import { requireProvider } from "../providers.ts"
import type { Registry } from "../Registry.ts"
import type { Ticket } from "./line.ts"
import { holdsProcess } from "./Sessions.ts"
import type { Signals } from "./signals.ts"

/** False for a run that is bound to fail, which then says why without waiting for a process. */
export const needsProcess = ({ settings }: ThreadState): Effect.Effect<boolean, never, Registry | Settings> =>
  Effect.zipWith(
    requireProvider(settings.modelSelection.instanceId),
    usableMcpServers(settings.mcpServers),
    holdsProcess,
  ).pipe(Effect.orElseSucceed(() => false))

/** Gives false if the run was interrupted while it waited. */
export const awaitTurn = (
  threadId: string,
  runId: string,
  ticket: Ticket,
  signals: Signals,
): Effect.Effect<boolean, never, Owners | Settings> =>
  Effect.gen(function* () {
    const limit = ticket.heldBy()
    if (limit === null) return true
    const owners = yield* Owners
    const { limits } = yield* Settings
    const hint = limit === "providerProcesses" ? " Runs that wait for an answer count too." : ""
    const message = `Waiting for its turn: the limit ${limit} of ${limits[limit]} is reached.${hint}`
    owners.publishStatus(threadId, { type: "status", runId, status: "waiting", message })
    yield* Effect.annotateLogs(Effect.logInfo("Run waits for its turn"), { limit })

    yield* Effect.raceFirst(ticket.admitted, signals.interrupted)
    if (signals.isInterrupted()) return false
    owners.publishStatus(threadId, { type: "status", runId, status: "starting", message: "Its turn has come." })
    return true
  })
