import { InvalidRequest, type JsonObject, type StorageFailed } from "@heddle/contracts"
import { type ExportSource, flatMapInSlices, forEachInSlices, type History } from "@heddle/core"
import * as Effect from "effect/Effect"
import manifest from "../../../../package.json" with { type: "json" }
import { ATIF_VERSION, type AtifTrajectory } from "../atif/schema.ts"
import { annotateRuns } from "./annotations.ts"
import { type Call, callsIn } from "./calls.ts"
import { finishReasonOf, type Move, movesOf } from "./moves.ts"
import { nativeOf } from "./native.ts"
import { spentIn } from "./spend.ts"
import { isStep, metricsOf, stepOf } from "./steps.ts"

const HEDDLE = { name: "heddle", version: manifest.version }

const callIds = (): ((call: Call) => string) => {
  const taken = new Set<string>()
  return ({ callId }) => {
    let id = callId
    for (let serial = taken.size + 1; id === undefined || taken.has(id); serial += 1) id = `call_${serial}`
    taken.add(id)
    return id
  }
}

const delegationsIn = (move: Move) =>
  callsIn(move.rows)
    .map((call) => ({ call, moves: move.among.byParent.get(call.itemId)?.filter(isStep) ?? [] }))
    .filter(({ moves }) => moves.length > 0)

const stepsOf = (
  moves: ReadonlyArray<Move>,
  options: { readonly history: History; readonly limit: number },
  subagentPrefix: string,
): Effect.Effect<Pick<AtifTrajectory, "steps" | "subagent_trajectories">, StorageFailed> =>
  Effect.gen(function* () {
    const subagents = new Map<string, string>()
    const embedded: Array<AtifTrajectory> = []
    for (const delegation of yield* flatMapInSlices(moves, delegationsIn)) {
      const id = `${subagentPrefix}${embedded.length + 1}`
      subagents.set(delegation.call.itemId, id)
      const steps = yield* stepsOf(delegation.moves, options, `${id}.`)
      embedded.push({ schema_version: ATIF_VERSION, trajectory_id: id, agent: HEDDLE, ...steps })
    }
    const context = { ...options, subagents, idOf: callIds() }
    const steps = yield* forEachInSlices(moves, (move, index) => stepOf(move, index + 1, context))
    return embedded.length === 0 ? { steps } : { steps, subagent_trajectories: embedded }
  })

/** Where each step is in the thread. A compaction of the built-in agent keeps the steps just before it. */
const placesOf = (moves: ReadonlyArray<Move>): Effect.Effect<ReadonlyArray<JsonObject>> =>
  flatMapInSlices(moves, (move, index) => {
    const { keptFrom } = nativeOf(move.first.item)
    const kept = keptFrom === undefined ? index : moves.findIndex(({ first }) => first.position >= keptFrom)
    return {
      step_id: index + 1,
      run_id: move.run.id,
      item_id: move.first.item.id,
      finish_reason: finishReasonOf(move),
      kept_from_step: kept < index ? kept + 1 : undefined,
    }
  })

/** The whole path, with what compactions replaced. The totals leave out what a fork inherited, as its cost does. */
export const atifOf = (
  { thread, driver, history, trace }: ExportSource,
  limit: number,
): Effect.Effect<AtifTrajectory, StorageFailed | InvalidRequest> =>
  Effect.gen(function* () {
    const runs = yield* trace(0)
    const moves = yield* flatMapInSlices(yield* movesOf(runs), (move) => (isStep(move) ? move : []))
    if (moves.length === 0) {
      const message = `Thread "${thread.id}" has no messages, and ATIF needs at least one step. Send one first.`
      return yield* new InvalidRequest({ field: "threadId", message })
    }
    const { modelSelection, instructions, title } = thread.settings
    const total = metricsOf(spentIn(runs.filter(({ inherited }) => !inherited).flatMap(({ usage }) => usage)))
    return {
      schema_version: ATIF_VERSION,
      session_id: thread.id,
      agent: {
        ...HEDDLE,
        model_name: modelSelection.model,
        extra: { instance_id: modelSelection.instanceId, driver, instructions },
      },
      ...(yield* stepsOf(moves, { history, limit }, "subagent-")),
      final_metrics: {
        total_prompt_tokens: total?.prompt_tokens,
        total_completion_tokens: total?.completion_tokens,
        total_cached_tokens: total?.cached_tokens,
        total_cost_usd: total?.cost_usd,
        total_steps: moves.length,
      },
      extra: {
        title,
        forked_from: thread.forkedFrom,
        steps: yield* placesOf(moves),
        runs: yield* annotateRuns(runs),
      },
    }
  })
