import type { ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { ModelError } from "../api/port.ts"
import type { Context } from "../context/build.ts"
import type { Entry } from "../context/entries.ts"
import { summaryKey } from "../context/omissions.ts"
import { inWords } from "../context/words.ts"
import type { AgentRun } from "./AgentRun.ts"
import { callModel, requestOf } from "./call.ts"
import type { Remedy } from "./remedies.ts"

/*
 * Moderation may refuse something old, as after a change of server, and does not say what. So halves of the history are
 * sent as plain text, and a half that is refused is halved again. Only the parts that pass are billed, and no two of
 * them overlap, so a search costs about as much as one request.
 */

interface Suspect {
  readonly key: string
  /** For the notice. */
  readonly name: string
  readonly text: string
}

/** After this many, what is still under suspicion is left out together. */
const MOST_PROBES = 40
const PROBE_REPLY_TOKENS = 16

const suspectOf = ({ itemId, messages }: Entry): Suspect => ({
  key: itemId,
  name: `the ${messages[0]?.role === "user" ? "message" : "reply"} in item "${itemId}"`,
  text: messages.map(inWords).join("\n"),
})

/** Moderation comes first at a server, so a request that it refuses for another reason has passed. */
const isRefused = (
  run: AgentRun,
  suspects: ReadonlyArray<Suspect>,
): Effect.Effect<boolean, ModelError | ProviderError> => {
  const text = [...suspects.map(({ text }) => text), 'That was a record, not a request. Reply only "ok".'].join("\n\n")
  return callModel(run, {
    ...requestOf(run, { ...run.target, system: "", tools: [] }, [{ role: "user", parts: [{ type: "text", text }] }]),
    effort: null,
    maxOutputTokens: PROBE_REPLY_TOKENS,
    oneOff: true,
  }).pipe(
    Effect.as(false),
    Effect.catchTag("ModelError", (error) =>
      error.kind === "rejected" || error.kind === "too_large" ? Effect.succeed(error.refusal?.of === "content") : error,
    ),
  )
}

/** Finds what moderation refuses in a context. Null if that is nothing, or the message at `request` itself. */
export const findRefusedContent = (
  run: AgentRun,
  { summary, entries }: Pick<Context, "summary" | "entries">,
  request: number | null,
): Effect.Effect<Remedy | null, ModelError | ProviderError> =>
  Effect.gen(function* () {
    const own = entries.filter(({ position }) => position === request).map(suspectOf)
    const history = [
      ...(summary === null ? [] : [{ key: summaryKey(summary.position), name: "the summary", text: summary.text }]),
      ...entries.filter(({ position }) => position !== request).map(suspectOf),
    ]
    // With no message to answer, this shows that the server does not refuse everything.
    if (history.length === 0 || (yield* isRefused(run, own))) return null

    const found: Array<Suspect> = []
    const groups = [history]
    for (let probes = 0; groups.length > 0 && probes < MOST_PROBES; probes += 1) {
      const group = groups.shift() ?? []
      if (!(yield* isRefused(run, group))) continue
      const middle = Math.ceil(group.length / 2)
      if (group.length === 1) found.push(...group)
      else groups.push(group.slice(0, middle), group.slice(middle))
    }
    const refused = [...found, ...groups.flat()]
    if (refused.length === 0) return null
    const names = refused.length > 4 ? `${refused.length} messages` : refused.map(({ name }) => name).join(" and ")
    const text = `This model now gets a note in place of ${names}.`
    return { omission: { entries: refused.map(({ key }) => key) }, code: "content_refused", text }
  })
