import type { Item, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Span } from "../projection/items.ts"
import type { PortableLimits, PortableMessage } from "../provider/port.ts"
import { withMerges } from "./merges.ts"
import { isReply, messageOf, replacesHistory, sizeOf, unansweredMark, withoutImages } from "./messages.ts"
import { type Path, readBack } from "./path.ts"

export interface Told {
  readonly position: number
  readonly message: PortableMessage
  readonly imagesLeftOut: boolean
}

export interface Recent {
  /** Oldest first. */
  readonly told: ReadonlyArray<Told>
  /** What ended the reading. A `summary` replaces all before it, and is the first message. */
  readonly reached: "start" | "summary" | "budget"
}

/** For items that are read newest first: a turn's merges stand after its message, and are told as part of it. */
export const messagesNewestFirst = (
  path: Path,
): ((item: Item) => Effect.Effect<PortableMessage | null, StorageFailed>) => {
  let handoffs: Array<Item> = []
  let repliedIn: Item["runId"] = null
  return (item) => {
    if (isReply(item)) repliedIn = item.runId
    const mark = repliedIn === item.runId ? {} : unansweredMark(item)
    if (handoffs[0]?.runId !== item.runId) handoffs = []
    if (item.type === "handoff") handoffs.unshift(item)
    const merged = withMerges(handoffs)
    return Effect.map(
      messageOf(path, item),
      (message) => message && { ...message, ...merged(item.id, message), ...mark },
    )
  }
}

/** The newest messages of a span that fit the budget, after `shorten` has been applied to each. */
export const readRecent = (
  path: Path,
  span: Span,
  { budget, takesImages }: PortableLimits,
  shorten: (message: PortableMessage) => PortableMessage = (message) => message,
): Effect.Effect<Recent, StorageFailed> =>
  Effect.gen(function* () {
    const told: Array<Told> = []
    let reached: Recent["reached"] = "start"
    let left = budget
    const tell = messagesNewestFirst(path)
    yield* readBack(path, span, ({ position, item }) =>
      Effect.map(tell(item), (whole) => {
        if (whole === null) return true
        const message = shorten(takesImages ? whole : withoutImages(whole))
        left -= sizeOf([message])
        if (left >= 0) told.push({ position, message, imagesLeftOut: !takesImages && whole.images.length > 0 })
        if (left < 0) reached = "budget"
        else if (replacesHistory(item)) reached = "summary"
        return reached === "start"
      }),
    )
    return { told: told.reverse(), reached }
  })
