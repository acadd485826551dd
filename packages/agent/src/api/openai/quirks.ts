import * as Effect from "effect/Effect"
import type { ModelError } from "../port.ts"

/** A way in which some servers want a request spelled. None takes anything from what the model is told. */
const COMPLAINTS = {
  /** Mistral refuses a user's message straight after a tool's result. */
  replyAfterResults: /role '?user'? after role '?tool|roles must alternate/i,
  /** Gemma's template has no place for a system prompt, so it goes before the first message. */
  noSystemRole: /system role (is )?not supported|developer instruction is not enabled|does not support 'system'/i,
  /** Some servers refuse every field that they do not know. Usage that they then leave out is estimated. */
  noStreamOptions: /stream_options/,
  /** Mistral takes only ids of nine letters and digits. */
  shortIds: /tool call id.*length (of )?9/i,
  /** DeepSeek and Kimi want reasoning also on the replies that came without it, or from another server. */
  reasoningEverywhere: /missing\W+reasoning_content|reasoning_content.*(passed back|is missing|is required)/i,
  /** Gemini wants a signature on each reply with calls, and documents a placeholder for those that it did not make. */
  signaturesEverywhere: /missing.*thought.?signature|thought.?signature.*(is missing|is required)/i,
  /** OpenAI summarises reasoning only for verified organisations, and only on models that reason. */
  noSummaries: /reasoning[. ]summar|(unsupported|unknown) parameter: 'reasoning'/i,
  noEncryptedReasoning: /encrypted content is not supported/i,
} as const

export type Quirk = keyof typeof COMPLAINTS
export type Quirks = ReadonlySet<Quirk>

const isQuirk = (name: string): name is Quirk => name in COMPLAINTS

/** What a model's name gives away, which saves a refused request. */
const expectedOf = (model: string): ReadonlyArray<Quirk> => {
  if (/(mi[sx]|minis|magis|devs|codes|pix)tral/i.test(model)) return ["replyAfterResults", "shortIds"]
  return /(^|\/)(gpt-[34]|chatgpt)/.test(model) ? ["noSummaries", "noEncryptedReasoning"] : []
}

/**
 * Learns one server's quirks from its refusals, since an address does not say what is behind it.
 * A request is sent again for each new one, and the later requests to that model have it from the start.
 */
export const learningQuirks = (): (<A>(
  model: string,
  send: (quirks: Quirks) => Effect.Effect<A, ModelError>,
) => Effect.Effect<A, ModelError>) => {
  const learnt = new Map<string, Quirks>()
  const quirksOf = (model: string): Quirks => learnt.get(model) ?? new Set(expectedOf(model))

  return function attempt(model, send): ReturnType<typeof send> {
    return Effect.suspend(() => {
      const used = quirksOf(model)
      return Effect.catchAll(send(used), (error) => {
        const found = Object.keys(COMPLAINTS)
          .filter(isQuirk)
          .find((quirk) => !used.has(quirk) && COMPLAINTS[quirk].test(error.refusal?.words ?? ""))
        if (found === undefined) return error
        learnt.set(model, new Set([...quirksOf(model), found]))
        return attempt(model, send)
      })
    })
  }
}
