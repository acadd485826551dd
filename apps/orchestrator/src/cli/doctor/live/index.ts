import { type SetupCheck, suggestName } from "@heddle/contracts"
import { providersOf } from "@heddle/embed/config"
import * as Effect from "effect/Effect"
import { loadConfig } from "../../../config/load.ts"
import { dispatch } from "../../connection/dispatch.ts"
import { embeddedApi, quietLogs } from "../../connection/embedded.ts"
import { temporaryFolder } from "../../connection/temporaryFolder.ts"
import { ChecksFailed, UsageError } from "../../errors.ts"
import { dollars } from "../../render/threads.ts"
import { confirm } from "../../terminal/confirm.ts"
import { remark } from "../../terminal/Terminal.ts"
import { conversationOn } from "./conversation.ts"
import { estimateOf } from "./estimate.ts"
import { stepsOf, THREADS } from "./trial.ts"

export interface LiveCheck {
  readonly data: string
  readonly file: string | undefined
  readonly instanceId: string
  readonly model: string | undefined
  readonly budgetUsd: number
  readonly yes: boolean
}

/** Tries a provider on its real model, in a store and a folder that are thrown away. It stops at the first error. */
export const checkLive = <R>(
  { data, file, instanceId, model, budgetUsd, yes }: LiveCheck,
  report: (check: SetupCheck) => Effect.Effect<void, never, R>,
) =>
  Effect.gen(function* () {
    const config = yield* loadConfig({ file, data })
    const providers = yield* Effect.zipRight(quietLogs, providersOf(config))
    const provider = providers.find((candidate) => candidate.instanceId === instanceId)
    if (provider === undefined) {
      const known = providers.map((other) => other.instanceId)
      return yield* new UsageError({
        message: `There is no provider "${instanceId}". ${suggestName(instanceId, known)}`,
      })
    }
    const status = yield* provider.probe
    if (!status.available) return yield* new ChecksFailed({ message: [status.reason, status.remedy].join(" ").trim() })
    yield* remark(() => estimateOf({ provider, status, config, model, budgetUsd }))
    if (!yes) yield* confirm({ question: "Go on?", action: "go on", declined: "Nothing was sent." })

    const [store, folder] = yield* Effect.all([temporaryFolder, temporaryFolder])
    const api = yield* embeddedApi(store, [provider])
    const modelSelection = { instanceId, model }
    yield* dispatch(api, { type: "thread.create", threadId: THREADS.main, modelSelection, worktreePath: folder })
    // A delete also takes the sessions out of the agent's own history. The fork may not have been made.
    yield* Effect.addFinalizer(() =>
      Effect.forEach(Object.values(THREADS), (threadId) =>
        Effect.ignore(dispatch(api, { type: "run.interrupt", threadId })).pipe(
          Effect.zipRight(api["thread.wait"]({ threadId })),
          Effect.zipRight(dispatch(api, { type: "thread.delete", threadId })),
          Effect.catchTag("ThreadNotFound", () => Effect.void),
          Effect.catchAll(({ message }) => remark(() => [`A session of the check may be left: ${message}`])),
        ),
      ),
    )

    const conversation = conversationOn(api, folder, budgetUsd)
    for (const { name, run } of stepsOf(conversation)) {
      const verdict = yield* Effect.catchAll(run, ({ message }) => Effect.succeed({ status: "error", detail: message }))
      yield* report({ name, ...verdict })
      if (verdict.status === "error") break
    }
    const spent = conversation.spent()
    const detail = spent === null ? "Unknown, since no run had a price." : `${dollars(spent)} at list prices.`
    yield* report({ name: "Cost", status: "ok", detail })
  }).pipe(Effect.scoped)
