import { CompactionFailed, type ProviderError, type RunChannel, type RunResult } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Report } from "../report.ts"
import type { Agent } from "./agent.ts"
import type { Conversation } from "./Conversation.ts"
import { ACKNOWLEDGE, type Blocks, seedBlocks, textBlock } from "./prompts.ts"
import { Translator } from "./Translator.ts"

const KEY = "compaction"
const COMMANDS = ["compact", "compress"]

export const compactCommandOf = (agent: Agent): string | undefined =>
  agent.compactsInReply ? "compact" : COMMANDS.find((command) => agent.commands()?.includes(command))

export const cannotCompact = ({ name }: Agent): string =>
  `${name} advertises no command to compact. Compact with the strategy "local".`

/** Sends a prompt whose output is no part of the thread, and in which no tool is allowed. */
const sayAside = (conversation: Conversation, prompt: Blocks, run: RunChannel) =>
  Effect.gen(function* () {
    const finished: Array<Extract<Report, { readonly type: "finish" }>> = []
    const ending = yield* conversation.say(prompt, run, {
      translator: new Translator(conversation.settings.cwd, conversation.agent.annotate),
      report: (report) => Effect.tap(run.heartbeat, () => report.type === "finish" && finished.push(report)),
      decide: () => Effect.succeed("decline"),
      fillIn: () => Effect.succeed({ action: "decline" }),
      judge: () => null,
    })
    return { ending, finished }
  })

export const compact = (conversation: Conversation, run: RunChannel): Effect.Effect<RunResult, ProviderError> =>
  Effect.gen(function* () {
    const { agent } = conversation
    const seed = seedBlocks(yield* conversation.takeSeed(run))
    const item = { type: "compaction", trigger: "manual", strategy: "native", summary: null } as const
    // What the session holds after a compaction that went wrong is not known. A new session goes on with the same item.
    const abandon = (result: RunResult) =>
      result.outcome === "failed" && result.needsNewSession
        ? Effect.succeed(result)
        : Effect.as(run.finish(KEY, item, result.outcome), { ...result, position: null })
    const fail = (message: string) =>
      abandon({ outcome: "failed", position: null, error: new CompactionFailed({ message }) })

    yield* run.start(KEY, item)
    if (seed.length > 0) {
      const seeded = conversation.resultOf((yield* sayAside(conversation, [...seed, ACKNOWLEDGE], run)).ending)
      if (seeded.outcome !== "completed") return yield* abandon(seeded)
    }
    const command = compactCommandOf(agent)
    if (command === undefined) return yield* fail(cannotCompact(agent))

    const tokensBefore = conversation.contextTokens
    conversation.noteInstructions(null)
    const { ending, finished } = yield* sayAside(conversation, [textBlock(`/${command}`)], run)
    const result = conversation.resultOf(ending)
    if (result.outcome !== "completed") return yield* abandon(result)

    const summaries = finished.flatMap(({ item }) => {
      if (item.type === "compaction") return item.summary ?? []
      return item.type === "assistant_message" && agent.compactsInReply ? item.text : []
    })
    // An agent that compacts in a reply counts a request's tokens only if it came to its end.
    const brokeOff = summaries.length === 0 || (ending.gauge?.used === 0 && tokensBefore > 0)
    const reportedFailure = finished.some(({ item, status }) => item.type === "compaction" && status !== "completed")
    if (reportedFailure || (agent.compactsInReply && brokeOff)) {
      return yield* fail(`${agent.name} did not finish a summary, so the history is unchanged. Try again.`)
    }
    yield* run.finish(KEY, { ...item, summary: summaries.at(-1) ?? null, ...(tokensBefore > 0 && { tokensBefore }) })
    // The count of a request for a summary is that of the history which it has replaced.
    return agent.compactsInReply ? { ...result, context: { window: result.context?.window } } : result
  })
