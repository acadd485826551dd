import { type HeddleError, type ModelSelection, NotSupported, type ThreadSettings } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { budgetOf, type ThreadState } from "../domain/thread.ts"
import { fromNullableJson } from "../projection/tables.ts"
import { BudgetExceeded, budgetSpent } from "../provider/errors.ts"
import type { Provider } from "../provider/port.ts"
import { Database } from "../store/Database.ts"
import { requireRun } from "../store/views/tree.ts"
import { Registry } from "./Registry.ts"

const refusalOf = (provider: Provider, model: string | undefined): string | null =>
  provider.refuseBudget?.(model ?? null) ?? null

/** The settings among a command's fields that decide whether a budget can be kept. */
interface Change {
  readonly budgetUsd?: ThreadSettings["budgetUsd"] | undefined
  readonly modelSelection?: ModelSelection | undefined
  readonly clear?: ReadonlyArray<string> | undefined
}

/** Refuses a command that would leave a thread with a budget on a model where it cannot be kept. */
export const requireKeptBudget = (
  thread: Pick<ThreadState, "settings" | "active"> | null,
  change: Change,
): Effect.Effect<void, HeddleError, Database | Registry> =>
  Effect.gen(function* () {
    if ((change.budgetUsd ?? thread?.settings.budgetUsd ?? null) === null || change.clear?.includes("budgetUsd")) return
    const setsBudget = change.budgetUsd !== undefined
    const next = change.modelSelection ?? (setsBudget ? thread?.settings.modelSelection : undefined)
    // A new budget holds at once, so it must also suit the model of the run that is under way.
    const run = setsBudget && thread?.active ? yield* (yield* Database).read(requireRun(thread.active.runId)) : null
    for (const selection of [next, fromNullableJson<ModelSelection>(run?.model_selection ?? null)]) {
      if (!selection) continue
      const provider = yield* Effect.option((yield* Registry).get(selection.instanceId))
      const refusal = provider._tag === "Some" ? refusalOf(provider.value, selection.model) : null
      const field = setsBudget ? "budgetUsd" : "modelSelection"
      if (refusal !== null) return yield* new NotSupported({ field, message: `${field}: ${refusal}` })
    }
  })

/** Asked when a run starts, as the config may have changed, and again once its session has named the model. */
export const requireBudgetLeft = (
  provider: Provider,
  thread: ThreadState,
  model = thread.settings.modelSelection.model,
): Effect.Effect<void, BudgetExceeded> => {
  const budget = budgetOf(thread)
  if (budget === null) return Effect.void
  if (budget.exhausted) return budgetSpent(budget.usd)
  const refusal = refusalOf(provider, model)
  return refusal === null ? Effect.void : new BudgetExceeded({ message: refusal })
}
