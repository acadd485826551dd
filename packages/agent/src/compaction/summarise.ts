import { CHARACTERS_PER_TOKEN, CompactionFailed, ContextWindowExceeded, type ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { type Context, messagesOf } from "../context/build.ts"
import type { CompactionRecord } from "../context/records.ts"
import type { AgentRun } from "../loop/AgentRun.ts"
import { callModel, requestOf } from "../loop/call.ts"
import { SUMMARY_PROMPT, SUMMARY_SYSTEM } from "./prompts.ts"
import { transcriptWithin } from "./transcript.ts"

export type Head = Pick<Context, "summary" | "entries">

export interface Summarised {
  readonly text: string
  readonly signed?: CompactionRecord["signed"]
  /** How many messages the summariser was not shown. */
  readonly omitted: number
}

type Summarising = Effect.Effect<Summarised, ProviderError | ModelError>

const MAX_SUMMARY_TOKENS = 16_000
const MAX_NATIVE_INSTRUCTIONS = 16_384

/** Four characters a token is only an estimate, so the first request leaves a margin. */
const FIRST_SHARE = 0.9
/** What is left of a request after each refusal. The window may be unknown, so it has to fall fast. */
const SHRINK = 0.6

export const tooLargeToCompact = (): ContextWindowExceeded =>
  new ContextWindowExceeded({
    message:
      "The conversation is too large to compact within this model's window. Roll back, or choose a model with a larger window.",
  })

const noSummary = (stop: string): CompactionFailed =>
  new CompactionFailed({
    message: `The model gave no summary (it stopped with "${stop}"), so the context is as it was. Try again, perhaps with other instructions.`,
  })

export const summariseNatively = (run: AgentRun, head: Head, prompt: string | null): Summarising =>
  Effect.gen(function* () {
    if (prompt !== null && prompt.length > MAX_NATIVE_INSTRUCTIONS) {
      const message = `A native compaction takes at most ${MAX_NATIVE_INSTRUCTIONS} characters of instructions. Shorten them, or use the strategy "local".`
      return yield* new CompactionFailed({ message })
    }
    const { compaction, stop } = yield* callModel(run, {
      ...requestOf(run, messagesOf(head)),
      compaction: { instructions: prompt },
    })
    if (compaction === null || compaction.summary.trim() === "") return yield* noSummary(stop)
    return {
      text: compaction.summary,
      signed: { transport: run.target.transport, block: compaction.block },
      omitted: 0,
    }
  })

export const summariseLocally = (run: AgentRun, head: Head, customPrompt: string | null): Summarising =>
  Effect.gen(function* () {
    const { room } = run
    const prompt = customPrompt ?? SUMMARY_PROMPT
    // The summary has to leave room for the work that follows it.
    const maxOutputTokens =
      room === null ? null : Math.min(room.reserve, MAX_SUMMARY_TOKENS, Math.ceil(room.usable / 3))
    let length = room === null ? Infinity : (room.usable * CHARACTERS_PER_TOKEN - prompt.length) * FIRST_SHARE

    for (
      let transcript = transcriptWithin(head, length);
      transcript !== null;
      transcript = transcriptWithin(head, length)
    ) {
      const parts = [transcript.text, prompt].map((text) => ({ type: "text", text }) as const)
      const request = {
        ...requestOf(run, [{ role: "user", parts }]),
        system: SUMMARY_SYSTEM,
        tools: [],
        maxOutputTokens,
        oneOff: true,
      }
      const response = yield* callModel(run, request).pipe(
        Effect.catchIf(
          (error) => error._tag === "ModelError" && error.kind === "too_large",
          () => Effect.succeed(null),
        ),
      )
      if (response === null || response.stop === "context_full") {
        length = transcript.text.length * SHRINK
        continue
      }

      const text = response.parts
        .flatMap((part) => (part.type === "text" ? [part.text] : []))
        .join("")
        .trim()
      if (text === "" || response.stop === "refusal") return yield* noSummary(response.stop)
      return { text, omitted: transcript.omitted }
    }
    return yield* tooLargeToCompact()
  })
