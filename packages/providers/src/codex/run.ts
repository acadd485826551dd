import { type ProviderError, promptBlocked, withoutSecrets } from "@heddle/core"
import type * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type * as Scope from "effect/Scope"
import { deliver } from "../report.ts"
import type { CutOffRequests } from "./CutOffRequests.ts"
import type { Notification, RequestId, ServerRequest, ThreadMessage, Turn } from "./frames.ts"
import { PromptHooks } from "./PromptHooks.ts"
import type { AskingChannel } from "./questions.ts"
import { isReading, toAsk, toResponse } from "./requests.ts"
import type { RpcClient } from "./rpc.ts"
import { SCRIPT_CALL_ID } from "./scripts.ts"
import { steerTurn } from "./steering.ts"
import { NestingTranslator } from "./subagents.ts"
import type { TurnContext } from "./translate.ts"

export interface TurnEnd {
  readonly turn: Turn
  /** Whether the native thread holds what the run was for, its prompt or its summary, and no steer unseen. */
  readonly recorded: boolean
}

/** Follows one native turn, and reports it to the run's channel. */
export interface ActiveRun {
  readonly receive: (message: ThreadMessage) => Effect.Effect<void>
  readonly fail: (cause: Cause.Cause<ProviderError>) => Effect.Effect<void>
  readonly ended: Effect.Effect<TurnEnd, ProviderError>
}

export const followRun = (
  rpc: RpcClient,
  context: TurnContext,
  channel: AskingChannel,
  cutOffs: CutOffRequests,
): Effect.Effect<ActiveRun, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { threadId } = context
    const translator = new NestingTranslator(context)
    const asks = yield* FiberMap.make<RequestId>()
    const ended = yield* Deferred.make<TurnEnd, ProviderError>()
    const underWay = yield* Deferred.make<string>()
    const purpose = context.trigger === "manual" ? "contextCompaction" : "userMessage"
    const steering = yield* steerTurn(rpc, threadId, Deferred.await(underWay), channel, cutOffs)
    const promptHooks = new PromptHooks()
    let blockedBy: string | null = null
    let turnId: string | null = null
    let recorded = false

    // Any earlier, Codex would refuse the interrupt or drop the prompt.
    yield* channel.interrupted.pipe(
      Effect.zipRight(Deferred.await(underWay)),
      Effect.tap(() => cutOffs.interrupting()),
      Effect.flatMap((turnId) => rpc.cast("turn/interrupt", { threadId, turnId })),
      Effect.interruptible,
      Effect.forkScoped,
    )

    const answer = (request: ServerRequest): Effect.Effect<void> =>
      Effect.gen(function* () {
        const ask = toAsk(request, (itemId) => translator.changesOf(itemId))
        const reply = yield* channel.ask(ask, { onlyReads: isReading(request) })
        // The interrupt that comes with a cancel withdraws the request. An answer would race with it.
        if ("decision" in reply && reply.decision === "cancel") return
        if (request.method === "item/tool/requestUserInput" && request.params.threadId === threadId) {
          // The model will remember the answer, but Codex has no item for it.
          const output = JSON.stringify("answers" in reply ? withoutSecrets(ask.questions ?? [], reply.answers) : {})
          const input = { questions: ask.questions }
          yield* channel.finish(request.params.itemId, { type: "tool_call", name: "request_user_input", input, output })
        }
        yield* rpc.respond(request.id, toResponse(request, reply))
      })

    /** A script that an earlier turn left running makes its further calls during this turn, under the id of that one. */
    const lateCalls = new Set<string>()
    const isLateCall = ({ method, params }: Notification): boolean => {
      if (!("item" in params)) return "itemId" in params && lateCalls.has(params.itemId)
      if (method === "item/started" && params.item.id.startsWith(SCRIPT_CALL_ID)) lateCalls.add(params.item.id)
      return lateCalls.has(params.item.id)
    }

    const advance = (message: Notification): Effect.Effect<unknown> => {
      switch (message.method) {
        case "turn/started":
          turnId = message.params.turn.id
          return Effect.void
        case "item/started":
          // An automatic compaction can come before the prompt, and takes too long to wait for.
          return message.params.item.type === "contextCompaction"
            ? Deferred.succeed(underWay, message.params.turnId)
            : Effect.void
        case "item/completed":
          if (message.params.item.type === "agentMessage" && message.params.item.questions?.length) {
            return channel.askAndGoOn?.(message.params.item.id, message.params.item.questions) ?? Effect.void
          }
          if (message.params.item.type !== purpose) return Effect.void
          if (recorded) return Effect.zipRight(deliver(channel, translator.cutOff()), steering.landed)
          recorded = true
          return Deferred.succeed(underWay, message.params.turnId)
        case "hook/started":
        case "hook/completed": {
          const reason = promptHooks.blockedBy(message.params.run, message.method === "hook/started")
          if (reason === null) return Effect.void
          if (recorded) return Effect.zipRight(deliver(channel, translator.cutOff()), steering.blocked(reason))
          blockedBy = reason
          return Effect.void
        }
        case "turn/completed":
          // Codex calls such a turn completed.
          if (blockedBy !== null) return Deferred.fail(ended, promptBlocked(blockedBy))
          return Deferred.succeed(ended, { turn: message.params.turn, recorded: recorded && !steering.inDoubt() })
        default:
          return Effect.void
      }
    }

    return {
      receive: (message) =>
        Effect.gen(function* () {
          if ("id" in message) return yield* FiberMap.run(asks, message.id, Effect.interruptible(answer(message)))
          if (message.method === "serverRequest/resolved") return yield* FiberMap.remove(asks, message.params.requestId)
          if (message.method === "hook/started" || message.method === "hook/completed") {
            const key = `${message.params.threadId}/${message.params.run.id}`
            yield* channel.hook(key, message.method === "hook/started")
          }
          const own = message.params.threadId === threadId
          // A command that an earlier turn left running goes on reporting under that turn's id.
          if (own && "turnId" in message.params && message.params.turnId !== turnId && !isLateCall(message)) return
          // First, since a report may spend the budget, and that interrupt comes after the next request has begun.
          const estimates = cutOffs.see(message)
          yield* deliver(channel, translator.translate(message))
          const isLast = own && message.method === "turn/completed"
          for (const report of estimates) yield* channel.usage({ ...report, isLast })
          if (own) yield* advance(message)
        }).pipe(Effect.asVoid),
      fail: (cause) => Effect.asVoid(Deferred.failCause(ended, cause)),
      ended: Deferred.await(ended),
    }
  })
