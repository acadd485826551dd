import { isImage, type ProviderItem } from "@heddle/core"
import type { ModelError, Refusal, ToolSpec } from "../api/port.ts"
import { type Context, messagesOf } from "../context/build.ts"
import type { Entry } from "../context/entries.ts"
import { branchesOf, imageKey, toolKey } from "../context/omissions.ts"
import type { Omission } from "../context/records.ts"
import type { Window } from "../context/rows.ts"

/** Something to leave out of a refused request, and the notice that says so if the server then takes it. */
export interface Remedy {
  readonly omission: Omission
  readonly code: string
  readonly text: string
}

/** The notice that puts a remedy on the thread's path. */
export const noticeOf = ({ code, text, omission }: Remedy, cause: ModelError, refusedBy: string): ProviderItem => ({
  type: "notice",
  code,
  text: `${text} ${cause.message}`,
  native: { refusedBy, ...omission },
})

/** A request that was refused. */
export interface Refused {
  readonly refusal: Refusal
  readonly context: Context
  readonly window: Window
  /** The thread's tools, as they are before any omission. */
  readonly tools: ReadonlyArray<ToolSpec>
  /** The position of the message that the turn is answering. */
  readonly request: number
}

/** How many suspects are tried one at a time, before they are left out together. */
const MOST_ALONE = 4

const newestAlone = <A>(suspects: ReadonlyArray<A>): ReadonlyArray<ReadonlyArray<A>> =>
  suspects
    .slice(-MOST_ALONE)
    .reverse()
    .map((suspect) => [suspect])

const counted = (count: number, noun: string): string => (count === 1 ? `the ${noun}` : `${count} ${noun}s`)

const TOO_MANY_IMAGES = /many.image|too much media|(at most|up to|maximum of|more than) \d+ image/i
const TAKES_NO_IMAGES =
  /not (currently )?support(ed)? (image|vision|multi)|support image input|image input|image_url.*(only supported|expected)|not a multi|text.only|must be a string/i

/** The limits that servers are known to have. */
const IMAGES_KEPT = [100, 20, 10, 8, 5, 4, 1]

const forImages = ({ refusal: { words, image }, context, window }: Refused): ReadonlyArray<Remedy> => {
  const all = context.entries.flatMap(({ images }) => images)
  const choices = (): ReadonlyArray<ReadonlyArray<string>> => {
    if (TOO_MANY_IMAGES.test(words)) return IMAGES_KEPT.map((kept) => all.slice(0, -kept))
    if (TAKES_NO_IMAGES.test(words)) return []
    const newest = context.entries.findLast(({ images }) => images.length > 0)?.images ?? []
    return [image === undefined ? [] : all.slice(image, image + 1), ...newestAlone(all), newest]
  }
  const names = new Map(
    window.rows.flatMap(({ item }) =>
      (item.type === "user_message" ? item.attachments : [])
        .filter(({ mimeType }) => isImage(mimeType))
        .map(({ name }, index) => [imageKey(item.id, index), name] as const),
    ),
  )
  return [...choices(), all]
    .filter((images) => images.length > 0)
    .map((images) => ({
      omission: { images },
      code: "image_refused",
      text: `This model now gets a note in place of ${counted(images.length, "image")} ${images.map((key) => names.get(key)).join(", ")}.`,
    }))
}

const TOOL_INDEX = /(?:function_declarations|tools)[.[](\d+)(?!\]?\.function_declarations)/
const ALTERNATIVES = /anyOf|oneOf|allOf/
const TOO_MANY_TOOLS = /tools.*maximum (?:length|number of items is) (\d+)/i
const SCHEMA = /schema|\bparameters\b|function_declarations|tools[.[]\d|anyOf|oneOf|allOf/i

const forTools = ({ refusal: { words }, context, tools }: Refused): ReadonlyArray<Remedy> => {
  const atIndex = context.target.tools[Number(TOOL_INDEX.exec(words)?.[1])]?.name
  const isNamed = (name: string): boolean => ["'", '"', "`"].some((quote) => words.includes(quote + name + quote))
  const pointed = tools.filter(({ name }) => (atIndex === undefined ? isNamed(name) : name === atIndex))
  const branching = tools.filter(({ inputSchema }) => branchesOf(inputSchema).length > 0)
  const namesOf = (some: ReadonlyArray<ToolSpec>): string => some.map(({ name }) => name).join(", ")

  const plain = (suspects: ReadonlyArray<ToolSpec>): ReadonlyArray<Remedy> => {
    const whole = suspects.filter((tool) => context.target.tools.includes(tool))
    const text = `This model now gets a simpler schema for ${namesOf(whole)}, with the real one as a note in the description.`
    return whole.length === 0 ? [] : [{ omission: { schemas: whole.map(toolKey) }, code: "tool_schema_refused", text }]
  }
  const gone = (suspects: ReadonlyArray<ToolSpec>): ReadonlyArray<Remedy> => {
    const text = `This model now gets a note in place of ${counted(suspects.length, "tool")} ${namesOf(suspects)}.`
    return suspects.length === 0 ? [] : [{ omission: { tools: suspects.map(toolKey) }, code: "tool_refused", text }]
  }

  // The agent's own tools come first, so they stay.
  const most = TOO_MANY_TOOLS.exec(words)?.[1]
  if (most !== undefined) return gone(tools.slice(Number(most)))
  if (!SCHEMA.test(words)) return plain(branching)
  return [
    // A server names only the first tool that it refuses.
    ...(ALTERNATIVES.test(words) ? [branching, pointed] : [pointed, branching]).flatMap(plain),
    ...(pointed.length === 0 ? plain(tools) : gone(pointed)),
  ]
}

const TAKES_NO_TOOLS =
  /(not|that) support (tool|function.call)|(tools|tool.(use|calling)|function.calling)\W+(is|are) not (supported|enabled)|enable-auto-tool-choice|requires --jinja/i

/** An agent without tools can do little, so they are given up only where the server says that it takes none. */
const forAllTools = ({ refusal: { words }, context }: Refused): ReadonlyArray<Remedy> => {
  if (!TAKES_NO_TOOLS.test(words) || context.target.tools.length === 0) return []
  const text = "This model answered without tools, so it could neither read nor change files, nor run commands."
  return [{ omission: { allTools: true }, code: "tools_unsupported", text }]
}

const REPLAY = /encrypted|signature|thinking|reasoning|compaction|\bitem\b/i
const UNKNOWN_FIELD = /is unsupported|not permitted|unknown (field|name|parameter)|unrecognized/i

/** What was returned earlier may be stale, as after a change of key. A field that a server does not take, it never will. */
const forReplay = ({ refusal: { words }, context, window }: Refused): ReadonlyArray<Remedy> => {
  const holdsReplay = messagesOf(context).some(
    (message) =>
      message.role === "compaction" ||
      (message.role === "assistant" &&
        message.parts.some(({ type, replay }) => replay !== undefined || (type !== "text" && type !== "tool_call"))),
  )
  if (!holdsReplay) return []
  const isForGood = UNKNOWN_FIELD.test(words)
  return [
    {
      omission: { replayBefore: isForGood ? Number.MAX_SAFE_INTEGER : window.length },
      code: "reasoning_refused",
      text: `This model no longer gets its ${isForGood ? "own" : "earlier"} reasoning back. It still gets every message and tool call.`,
    },
  ]
}

const hasRole = ({ messages }: Entry, ...roles: ReadonlyArray<string>): boolean =>
  messages.some(({ role }) => roles.includes(role))

/** Moderation has usually passed all that came before the last reply. The turn's own message is never left out. */
const forTexts = ({ context: { entries, omitted }, request }: Refused): ReadonlyArray<Remedy> => {
  const lastReply = entries.findLastIndex((entry) => hasRole(entry, "assistant"))
  const suspects = entries
    .slice(Math.max(0, lastReply))
    .filter((entry) => hasRole(entry, "user", "tool") && entry.position !== request)
    .filter(({ itemId }) => !omitted.texts.includes(itemId))
  const describe = (entry: Entry): string =>
    `${hasRole(entry, "user") ? "the message" : "the tool output of the reply"} in item "${entry.itemId}"`
  return [...newestAlone(suspects), suspects]
    .filter((some) => some.length > 0)
    .map((some) => ({
      omission: { texts: some.map(({ itemId }) => itemId) },
      code: "content_refused",
      text: `This model now gets a note in place of ${some.map(describe).join(" and ")}.`,
    }))
}

const KINDS = [
  { named: TAKES_NO_TOOLS, remedies: forAllTools },
  { named: /image|vision|multi.?modal|media|text.only|must be a string/i, remedies: forImages },
  { named: SCHEMA, remedies: forTools },
  { named: TOO_MANY_TOOLS, remedies: forTools },
  { named: REPLAY, remedies: forReplay },
]

/** No omission helps with these. */
const SETTINGS = /effort|max_\w*tokens|model_not_found/i

/**
 * What might make the server take the request, with the likeliest and smallest first. Its words only set the order:
 * many servers do not say what they object to, and the proof is that the request then passes.
 */
export const remediesFor = (refused: Refused): ReadonlyArray<Remedy> => {
  const { words, of } = refused.refusal
  const named = KINDS.filter(({ named }) => named.test(words))
  const others = KINDS.filter((kind) => !named.includes(kind))
  const kinds = of === "request" && !SETTINGS.test(words) ? [...named, ...others] : named
  const remedies =
    of === "content"
      ? [...forTexts(refused), ...forImages(refused)]
      : kinds.flatMap(({ remedies }) => remedies(refused))
  return [...new Map(remedies.map((remedy) => [JSON.stringify(remedy.omission), remedy])).values()]
}
