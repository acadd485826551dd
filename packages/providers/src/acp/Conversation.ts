import { type NativeContext, tokenUsage } from "@heddle/contracts"
import {
  type PortableMessage,
  type ProviderError,
  ProviderFailed,
  type RunChannel,
  type RunResult,
  type SessionSettings,
} from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "./agent.ts"
import type { Audience, Ending } from "./exchange.ts"
import { countsIn } from "./frames.ts"
import { governanceNotice, restricts } from "./governance.ts"
import { type Opened, openHistory } from "./history.ts"
import { exchangeDespiteImages } from "./images.ts"
import type { Memory } from "./Memory.ts"
import { outcomeOf } from "./outcome.ts"
import { digestOf, encodePosition, type Position } from "./position.ts"
import type { Notice } from "./program.ts"
import type { Blocks } from "./prompts.ts"
import { applySettings } from "./settings.ts"
import { costBetween, tokensIn } from "./usage.ts"

interface Prepared extends Opened {
  readonly model: string | null
  /** For the session's first turn. */
  readonly notices: ReadonlyArray<Notice>
}

/** An open session, and where it stands. */
export class Conversation {
  readonly agent: Agent
  readonly settings: SessionSettings
  /** The kinds of call that the user has accepted for the session, so that the agent need not ask again. */
  readonly acceptedKinds = new Set<string | undefined>()
  readonly #notices: ReadonlyArray<Notice>
  readonly #sessionId: string
  readonly #model: string | null
  readonly #memory: Memory
  readonly #unsent: Array<PortableMessage> = []
  #position: Position
  #context: NativeContext | undefined

  constructor(agent: Agent, opened: Prepared, settings: SessionSettings, memory: Memory) {
    this.agent = agent
    this.settings = settings
    this.#sessionId = opened.sessionId
    this.#model = opened.model
    this.#notices = opened.notices
    this.#memory = memory
    this.#position = opened.position
  }

  get contextTokens(): number {
    return this.#position.contextTokens
  }

  get holdsInstructions(): boolean {
    return this.#position.instructions === digestOf(this.settings.instructions)
  }

  noteInstructions(held: string | null): void {
    if (!this.#position.inSystemPrompt) this.#position = { ...this.#position, instructions: digestOf(held) }
  }

  /** Says, once in a session, what the user cannot count on there. */
  introduce(run: RunChannel): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const notices = this.#position.runs === 0 ? [...this.#notices] : []
      if (!this.#position.told && (restricts(this.settings) || (yield* Effect.orElseSucceed(run.budget, () => null)))) {
        this.#position = { ...this.#position, told: true }
        notices.push(governanceNotice(this.agent.name))
      }
      for (const notice of notices) yield* run.finish(notice.code, notice)
    })
  }

  /** ACP cannot add history without a prompt, so it waits for the next one. */
  seed(messages: ReadonlyArray<PortableMessage>): void {
    for (const message of messages) this.#unsent.push(message)
  }

  takeSeed(run: RunChannel): Effect.Effect<ReadonlyArray<PortableMessage>> {
    return Effect.suspend(() => {
      const { name, takesImages } = this.agent
      const messages = this.#unsent.splice(0)
      if (takesImages || messages.every(({ images }) => images.length === 0)) return Effect.succeed(messages)
      const text = `${name} takes no images, so those in the history were left out.`
      const readable = messages.map((message) => ({ ...message, images: [] }))
      return Effect.as(run.finish("images", { type: "handoff", text }), readable)
    })
  }

  /** Has the agent read the session from its own record again. */
  load(): Effect.Effect<void, ProviderError> {
    return Effect.gen(this, function* () {
      const start = { way: "resume", sessionId: this.#sessionId, position: this.#position } as const
      const opened = yield* openHistory(this.agent, start, this.settings, this.#memory)
      yield* applySettings(this.agent, opened, this.settings)
    }).pipe(Effect.catchTag("HistoryUnavailable", ({ message }) => new ProviderFailed({ message })))
  }

  /** Sends a prompt, and reports what it cost. */
  say(prompt: Blocks, run: RunChannel, audience: Audience): Effect.Effect<Ending> {
    return Effect.gen(this, function* () {
      const before = this.#position
      const runs = before.runs + 1
      this.#memory.beginRun(this.#sessionId, runs)
      const request = { sessionId: this.#sessionId, prompt, isFirst: before.runs === 0 }
      const refused = this.#memory.imagesRefusedBy(this.settings.model)
      const ending = yield* exchangeDespiteImages(this.agent, request, run, audience, refused)

      const { gauge, answer } = ending
      const spentUsd = gauge?.cost?.currency === "USD" ? gauge.cost.amount : before.spentUsd
      const result = Either.getOrUndefined(answer)
      const contextTokens = gauge?.used || before.contextTokens
      this.#position = { ...before, runs, spentUsd, contextTokens, tip: result?._tip }
      if (audience.translator.compacted) this.noteInstructions(null)
      if (gauge !== null && gauge.size > 0) this.#memory.windows.set(this.settings.model, gauge.size)

      // With no counts, the size of the context is the least that the model has read.
      const counted = result && countsIn(result)
      const usage = counted ? tokensIn(counted) : tokenUsage({ input: audience.translator.metered ? 0 : gauge?.used })
      // A gauge that is just the input of the last request leaves out the reply.
      const held = counted && gauge?.used === usage.total - usage.output ? usage.total : gauge?.used
      this.#context = { used: held || audience.translator.lastRequestTokens, window: gauge?.size || undefined }
      const report = { model: this.#model, usage, isLast: true, ...costBetween(before.spentUsd, spentUsd) }
      if (usage.total > 0 || report.cost !== undefined) yield* run.usage(report)
      return ending
    })
  }

  resultOf(ending: Ending): RunResult {
    return { ...outcomeOf(this.agent, ending, encodePosition(this.#position)), context: this.#context }
  }
}
