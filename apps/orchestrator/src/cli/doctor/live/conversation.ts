import type { Ask, HeddleApi, Run } from "@heddle/contracts"
import { onlyReads } from "@heddle/providers/onlyReads"
import * as Effect from "effect/Effect"
import { dispatch } from "../../connection/dispatch.ts"
import { ChecksFailed, type Failure } from "../../errors.ts"
import type { RunIntent } from "../../live/perform.ts"
import { subscribeForRun } from "../../live/subscription.ts"
import { dollars } from "../../render/threads.ts"

export interface Turn {
  readonly run: Run
  readonly reply: string
  /** Why the agent's own history was not used for this turn, if it was not. */
  readonly toldFromLog: string | undefined
}

/** Runs turns with nobody to watch them. One that fails is a failure. */
export interface Conversation {
  readonly api: HeddleApi
  readonly folder: string
  readonly say: (threadId: string, text: string, how?: { readonly interrupt: boolean }) => Effect.Effect<Turn, Failure>
  readonly compact: (threadId: string) => Effect.Effect<Turn, Failure>
  /** In dollars, or null while no run has had a price. */
  readonly spent: () => number | null
}

const isHarmless = ({ kind, command }: Ask): boolean =>
  kind === "command" && command !== undefined && onlyReads(command)

/** Gives the run's id once it has ended. With `interrupt`, it is stopped at the model's first words. */
const follow = (api: HeddleApi, intent: RunIntent, interrupt: boolean) =>
  Effect.gen(function* () {
    const { threadId } = intent
    const subscription = yield* subscribeForRun(api, threadId)
    const { runId = "" } = yield* dispatch(api, intent)
    // The run may have ended meanwhile, which its outcome shows.
    const stop = yield* Effect.once(Effect.ignore(dispatch(api, { type: "run.interrupt", threadId, runId })))
    yield* subscription.follow(runId, (progress) =>
      Effect.gen(function* () {
        if (interrupt && progress.type === "item" && progress.item.type === "assistant_message") yield* stop
        if (progress.type === "request") {
          const { id: requestId, ask } = progress.request
          const decision = isHarmless(ask) ? "accept" : ask.kind === "question" ? "cancel" : "decline"
          yield* dispatch(api, { type: "request.respond", threadId, requestId, decision })
        }
        return "stay" as const
      }),
    )
    return runId
  }).pipe(Effect.scoped)

export const conversationOn = (api: HeddleApi, folder: string, budgetUsd: number): Conversation => {
  let spent: number | null = null
  const perform = (intent: RunIntent, interrupt = false) =>
    Effect.gen(function* () {
      if ((spent ?? 0) >= budgetUsd) {
        return yield* new ChecksFailed({
          message: `The check has spent ${dollars(budgetUsd)}. Raise --budget to finish it.`,
        })
      }
      const runId = yield* follow(api, intent, interrupt)
      const { runs, turnItems, contextTransfers } = yield* api["thread.get"]({ threadId: intent.threadId })
      const run = runs.find(({ id }) => id === runId)
      if (typeof run?.costUsd === "number") spent = (spent ?? 0) + run.costUsd
      if (run === undefined || run.outcome === "failed" || (run.outcome !== "completed" && !interrupt)) {
        return yield* new ChecksFailed({ message: run?.error?.message ?? `The run ended as ${run?.outcome}.` })
      }
      const texts = turnItems.flatMap((item) =>
        item.runId === runId && item.type === "assistant_message" ? item.text : [],
      )
      const told = contextTransfers.find(({ targetRunId }) => targetRunId === runId)?.resolution
      return { run, reply: texts.join("\n"), toldFromLog: told?.strategy === "native_fork" ? undefined : told?.reason }
    })
  return {
    api,
    folder,
    say: (threadId, text, how) => perform({ type: "message.dispatch", threadId, text }, how?.interrupt),
    compact: (threadId) => perform({ type: "compact", threadId }),
    spent: () => spent,
  }
}
