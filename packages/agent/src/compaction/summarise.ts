import {
  CHARACTERS_PER_TOKEN,
  CompactionFailed,
  ContextWindowExceeded,
  type ProviderError,
  SUMMARY_PROMPT,
} from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError, ModelResponse } from "../api/port.ts"
import { type Context, messagesOf } from "../context/build.ts"
import type { CompactionRecord } from "../context/records.ts"
import type { AgentRun } from "../loop/AgentRun.ts"
import { callModel, requestOf } from "../loop/call.ts"
import { SUMMARY_SYSTEM } from "./prompts.ts"
import { transcriptWithin } from "./transcript.ts"

export type Head = Pick<Context, "summary" | "entries" | "target">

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
    message: `The model gave no whole summary (it stopped with "${stop}"), so the context is as it was. Compact again with instructions, or with another model or effort.`,
  })

export const summariseNatively = (run: AgentRun, head: Head, prompt: string | null): Summarising =>
  Effect.gen(function* () {
    if (prompt !== null && prompt.length > MAX_NATIVE_INSTRUCTIONS) {
      const message = `A native compaction takes at most ${MAX_NATIVE_INSTRUCTIONS} characters of instructions. Shorten them, or use the strategy "local".`
      return yield* new CompactionFailed({ message })
    }
    const { compaction, stop } = yield* callModel(run, {
      ...requestOf(run, head.target, messagesOf(head)),
      compaction: { instructions: prompt },
    })
    if (compaction === null || compaction.summary.trim() === "") return yield* noSummary(stop)
    return {
      text: compaction.summary,
      signed: { transport: run.target.transport, block: compaction.block },
      omitted: 0,
    }
  })

const BRIEFLY = "Your last summary ran out of room. Write a far shorter one, and deliberate as little as you can."

/** Null if the request was too large. A summary that was cut off is asked for once more, shorter. */
const askForSummary = (
  run: AgentRun,
  transcript: string,
  prompt: string,
): Effect.Effect<ModelResponse | null, ProviderError | ModelError> => {
  const { room } = run
  const ask = (text: string, maxOutputTokens: number | null) => {
    const parts = [transcript, text].map((part) => ({ type: "text", text: part }) as const)
    return callModel(run, {
      ...requestOf(run, run.target, [{ role: "user", parts }]),
      system: SUMMARY_SYSTEM,
      tools: [],
      maxOutputTokens,
      oneOff: true,
    })
  }
  // The summary has to leave room for the work that follows it.
  return ask(prompt, room && Math.min(room.reserve, MAX_SUMMARY_TOKENS, Math.ceil(room.usable / 3))).pipe(
    Effect.flatMap((first) =>
      first.stop === "max_tokens" ? ask(`${prompt}\n\n${BRIEFLY}`, room?.reserve ?? null) : Effect.succeed(first),
    ),
    Effect.map((response) => (response.stop === "context_full" ? null : response)),
    Effect.catchIf(
      (error) => error._tag === "ModelError" && error.kind === "too_large",
      () => Effect.succeed(null),
    ),
  )
}

export const summariseLocally = (run: AgentRun, head: Head, customPrompt: string | null): Summarising =>
  Effect.gen(function* () {
    const prompt = customPrompt ?? SUMMARY_PROMPT
    const available = (run.room?.usable ?? Infinity) * CHARACTERS_PER_TOKEN - prompt.length
    let transcript = transcriptWithin(head, available * FIRST_SHARE)

    while (transcript !== null) {
      const response = yield* askForSummary(run, transcript.text, prompt)
      if (response !== null) {
        const text = response.parts
          .map((part) => (part.type === "text" ? part.text : ""))
          .join("")
          .trim()
        return text === "" || response.stop !== "end"
          ? yield* noSummary(response.stop)
          : { text, omitted: transcript.omitted }
      }
      transcript = transcriptWithin(head, transcript.text.length * SHRINK)
    }
    return yield* tooLargeToCompact()
  })
