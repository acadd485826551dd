import type { DispatchMessage, HeddleError, ModelSelection } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { keepsSelection } from "../../domain/runs/steer.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { fromNullableJson } from "../../projection/tables.ts"
import { Database } from "../../store/Database.ts"
import { requireRun } from "../../store/views/tree.ts"
import { requireProvider } from "../providers.ts"
import type { Registry } from "../Registry.ts"

/** Whether the active run's provider could take the message in. The thread's settings may have changed since it began. */
export const takesSteer = (
  { active }: ThreadState,
  { dispatchMode, modelSelection }: DispatchMessage,
): Effect.Effect<boolean, HeddleError, Database | Registry> =>
  Effect.gen(function* () {
    if (active === null || dispatchMode?.type !== "steer_active") return false
    const run = yield* (yield* Database).read(requireRun(active.runId))
    const inUse: ModelSelection | null = fromNullableJson(run.model_selection)
    if (inUse === null || !keepsSelection(inUse, modelSelection)) return false
    return yield* Effect.match(requireProvider(inUse.instanceId), {
      onSuccess: ({ capabilities }) => capabilities.steering === true,
      onFailure: () => false,
    })
  })
