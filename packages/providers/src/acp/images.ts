import type { ContentBlock } from "@agentclientprotocol/sdk/unstable"
import type { RunChannel } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Report } from "../report.ts"
import type { Agent } from "./agent.ts"
import { type Audience, type Ending, exchange } from "./exchange.ts"
import { digestOf } from "./position.ts"
import { type Blocks, IMAGE_LEFT_OUT } from "./prompts.ts"

/*
 * An agent may be unable to read an image, or its model's server may refuse one, as Gemini's does a GIF. After a failure
 * the next session is told the history with its images, so one such image would fail every later turn. Where the agent
 * has dropped the prompt, it is sent again with a note in the image's place. Otherwise the run goes on in a new session.
 */

type Image = Extract<ContentBlock, { readonly type: "image" }>

/** The digests of the images that one model is no longer sent. */
export type RefusedImages = Set<string>

export const ABOUT_IMAGES = /\bimage(s|_url)?\b/i

/** A refusal that names one type is about that type. Several are a list of those that are taken. */
const suspectsAmong = (images: ReadonlyArray<Image>, refusal: string): ReadonlyArray<Image> => {
  const named = new Set(refusal.match(/\bimage\/\w+/g))
  return images.filter(({ mimeType }) => (named.size === 1 ? named.has(mimeType) : !named.has(mimeType)))
}

/** The message of a failure whose cause is not known. */
const unexplained = ({ answer, cancelled }: Ending): string | null =>
  !cancelled && Either.isLeft(answer) && answer.left._tag === "ProviderFailed" ? answer.left.message : null

const isWork = (report: Report): boolean => "item" in report && report.item.type !== "notice"

/** An exchange in which a refused image gives way to a note. */
export const exchangeDespiteImages = (
  agent: Agent,
  { sessionId, prompt, isFirst }: { readonly sessionId: string; readonly prompt: Blocks; readonly isFirst: boolean },
  run: RunChannel,
  audience: Audience,
  refused: RefusedImages,
): Effect.Effect<Ending> =>
  Effect.gen(function* () {
    const images = prompt.filter((block) => block.type === "image")
    const leftOut = new Set<ContentBlock>(images.filter(({ data }) => refused.has(digestOf(data))))
    let hasBegun = false
    const report = (made: Report) => {
      hasBegun ||= isWork(made)
      return audience.report(made)
    }
    const attempt = Effect.suspend(() => {
      const blocks = prompt.map((block) => (leftOut.has(block) ? IMAGE_LEFT_OUT : block))
      return exchange(agent, { sessionId, prompt: blocks }, run, { ...audience, report })
    })

    let ending = yield* attempt
    const failure = hasBegun ? null : unexplained(ending)
    if (failure !== null) {
      const suspects = suspectsAmong(images, failure).filter((image) => !leftOut.has(image))
      if (suspects.length > 0 && agent.dropsPromptAt?.test(failure)) {
        for (const image of suspects) leftOut.add(image)
        ending = yield* attempt
      } else if (ABOUT_IMAGES.test(failure)) {
        for (const { data } of suspects) refused.add(digestOf(data))
        // With no suspect here, the image is in the session's history, and the new session's prompt will have it.
        if (suspects.length > 0 || !isFirst) return { ...ending, needsNewSession: true }
      }
    }
    if (leftOut.size > 0 && (hasBegun || Either.isRight(ending.answer))) {
      const count = leftOut.size === 1 ? "an image" : `${leftOut.size} images`
      const text = `${agent.name} or its model's server has refused ${count}, so the model gets a note instead.`
      yield* run.finish("image_refused", { type: "notice", code: "image_refused", text })
    }
    return ending
  })
