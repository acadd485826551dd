import type { PortableMessage, ProviderError, RunChannel } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { optional } from "./frames.ts"
import { injectItems, seedItem } from "./history.ts"
import { orFailed, type RpcClient } from "./rpc.ts"

/*
 * Codex shows the user's prompt hooks no history, and has no way to ask them about any. So where there is such a hook, a
 * message that it may never have judged is left out.
 */

const Hook = Schema.Struct({
  eventName: Schema.String,
  enabled: Schema.Boolean,
  trustStatus: Schema.String,
  async: optional(Schema.Boolean),
})

const Hooks = Schema.Struct({ data: Schema.Array(Schema.Struct({ hooks: Schema.Array(Hook) })) })

const canBlockPrompts = ({ eventName, enabled, trustStatus, async }: typeof Hook.Type): boolean =>
  eventName === "userPromptSubmit" && enabled && async !== true && !["untrusted", "modified"].includes(trustStatus)

const hasPromptHook = (rpc: RpcClient, cwd: string): Effect.Effect<boolean, ProviderError> =>
  Effect.map(orFailed(rpc.call("hooks/list", { cwds: [cwd] }, Hooks)), ({ data }) =>
    data.some(({ hooks }) => hooks.some(canBlockPrompts)),
  )

/** Adds history from the log to a thread, and tells the run what was left out. */
export const seedThread = (
  rpc: RpcClient,
  threadId: string,
  cwd: string,
  messages: ReadonlyArray<PortableMessage>,
  channel: RunChannel,
): Effect.Effect<void, ProviderError> =>
  Effect.gen(function* () {
    const answered = messages.filter(({ unanswered }) => !unanswered)
    const doubtful = messages.length - answered.length
    const withholds = doubtful > 0 && (yield* hasPromptHook(rpc, cwd))
    yield* injectItems(rpc, threadId, (withholds ? answered : messages).map(seedItem))
    if (!withholds) return
    const text = `The model was not given ${doubtful} of the earlier messages, whose runs ended with no reply, perhaps before your hooks had judged them. Send again what it should know.`
    yield* channel.finish("withheld", { type: "handoff", text })
  })
