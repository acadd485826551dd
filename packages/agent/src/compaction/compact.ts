import type { CompactionStrategy } from "@heddle/contracts"
import { CompactionFailed, type ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import { buildContext, type Context } from "../context/build.ts"
import type { CompactionRecord } from "../context/records.ts"
import type { AgentRun, Interrupted } from "../loop/AgentRun.ts"
import { findRefusedContent } from "../loop/moderation.ts"
import { noticeOf } from "../loop/remedies.ts"
import { chooseCut, tailTokensOf } from "./cut.ts"
import { customPrompt } from "./hook.ts"
import { type Summarised, summariseLocally, summariseNatively } from "./summarise.ts"

export interface Compaction {
  readonly trigger: "manual" | "auto"
  /** The provider refused a request as too large. Then nothing is kept that may be cut, and no image. */
  readonly overflow: boolean
  readonly strategy: CompactionStrategy
  readonly instructions: string | null
  /** The number of entries that must be summarised, and the number that may be. */
  readonly bounds: { readonly least: number; readonly most: number }
}

const summarise = (
  run: AgentRun,
  { summary, entries, target }: Context,
  { trigger, overflow, strategy, instructions, bounds }: Compaction,
): Effect.Effect<Summarised & { readonly cut: number }, ProviderError | ModelError> =>
  Effect.gen(function* () {
    const { nativeCompaction } = run.target.features
    if (strategy === "native" && nativeCompaction !== true)
      return yield* new CompactionFailed({ message: nativeCompaction })
    const prompt = yield* customPrompt(
      run.options.compaction.hook,
      { threadId: run.threadId, trigger, overflow },
      instructions,
    )
    const upTo = (cut: number, how: typeof summariseLocally) =>
      Effect.map(how(run, { summary, target, entries: entries.slice(0, cut) }, prompt), (summarised) => ({
        ...summarised,
        cut,
      }))

    const locally = upTo(chooseCut(entries, overflow ? 0 : tailTokensOf(run.room), bounds), summariseLocally)
    // A native compaction sends the history whole, which cannot work once it has been refused.
    if (strategy === "local" || nativeCompaction !== true || overflow) return yield* locally
    return yield* upTo(bounds.most, summariseNatively).pipe(
      Effect.catchIf(
        (error) =>
          strategy === "auto" &&
          (error._tag === "ModelError"
            ? error.kind !== "unauthorized" && error.kind !== "rate_limited"
            : error._tag === "CompactionFailed" && trigger === "auto"),
        ({ message }) =>
          Effect.zipRight(
            run.notice("native_compaction_failed", `The native compaction failed, so a local one follows. ${message}`),
            locally,
          ),
      ),
    )
  })

/** The history to be summarised may hold something that moderation has not seen yet, and refuses. */
const summariseDespiteModeration = (run: AgentRun, context: Context, compaction: Compaction) =>
  Effect.catchTag(summarise(run, context, compaction), "ModelError", (error) =>
    Effect.gen(function* () {
      const head = { ...context, entries: context.entries.slice(0, compaction.bounds.most) }
      const found = error.refusal?.of === "content" ? yield* findRefusedContent(run, head, null) : null
      if (found === null) return yield* error
      yield* run.add(noticeOf(found, error, run.target.recipient))
      return yield* summarise(run, yield* run.context, compaction)
    }),
  )

/** Records one item, and only once the summary is whole. Gives the position from which the history is kept. */
export const compact = (
  run: AgentRun,
  context: Context,
  compaction: Compaction,
): Effect.Effect<number, ProviderError | ModelError | Interrupted> =>
  Effect.gen(function* () {
    const { trigger, overflow } = compaction
    yield* run.channel.activity({ status: "compacting", message: "Compacting the context" })
    const { text, signed, omitted, cut } = yield* run.unlessInterrupted(
      summariseDespiteModeration(run, context, compaction),
    )
    if (omitted > 0) {
      yield* run.notice(
        "summary_incomplete",
        `The oldest ${omitted} messages did not fit in the request for a summary, so it does not cover them.`,
      )
    }

    const { rows, length: position } = yield* run.window
    const keptFrom = context.entries[cut]?.position ?? position
    const mediaBefore = overflow ? position : (context.summary?.mediaBefore ?? 0)
    const native: CompactionRecord = { keptFrom, mediaBefore, ...(signed === undefined ? {} : { signed }) }
    const strategy = signed === undefined ? "local" : "native"
    const body = {
      type: "compaction",
      trigger,
      overflow,
      strategy,
      summary: text,
      tokensBefore: context.tokens,
      native,
    } as const

    const row = { position, item: { id: "", runId: null, status: "completed", ...body }, record: native, prompt: null }
    const after = buildContext([...rows.filter((kept) => kept.position >= keptFrom), row], run.target)
    yield* run.add({ ...body, tokensAfter: after.tokens })
    return keptFrom
  })
