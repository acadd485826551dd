import type { JsonObject } from "@heddle/contracts"
import { isRecord, isString } from "effect/Predicate"
import type { Message, TextPart, ToolSpec } from "../api/port.ts"
import { remembered } from "../remembered.ts"
import type { Entry } from "./entries.ts"
import { digestOf, type Omission } from "./records.ts"
import { omissionOf, type Row } from "./rows.ts"
import { inWords } from "./words.ts"

/*
 * What a server has refused is left out of every later request to it, with a note in its place. Each omission is a
 * notice on the thread's path, so a fork inherits it, a rollback undoes it, and any other model still gets everything.
 */

/** All the omissions that hold for one recipient. */
export type Omitted = Required<Omission>

/** `trial` is what a request leaves out besides, to find what the server objects to. */
export const omittedFor = (rows: ReadonlyArray<Row>, recipient: string, trial: ReadonlyArray<Omission>): Omitted => {
  const all = [...trial]
  for (const row of rows) {
    const record = omissionOf(row)
    if (record?.refusedBy === recipient) all.push(record)
  }
  return {
    images: all.flatMap(({ images = [] }) => images),
    texts: all.flatMap(({ texts = [] }) => texts),
    entries: all.flatMap(({ entries = [] }) => entries),
    schemas: all.flatMap(({ schemas = [] }) => schemas),
    tools: all.flatMap(({ tools = [] }) => tools),
    replayBefore: Math.max(0, ...all.map(({ replayBefore = 0 }) => replayBefore)),
    allTools: trial.some(({ allTools }) => allTools),
  }
}

const IMAGE_NOTE: TextPart = { type: "text", text: "[An image was left out here, because the server refused it.]" }
export const TEXT_NOTE = "[This was left out, because the server refused its content.]"

export const imageKey = (itemId: string, index: number): string => `${itemId}/${index}`

export const summaryKey = (position: number): string => `summary/${position}`

/** It is the user's also in place of a reply, since a request cannot end with one. */
const MESSAGE_NOTE: Message = { role: "user", parts: [{ type: "text", text: TEXT_NOTE }] }

const withoutText = (message: Message): Message => {
  if (message.role === "user") return MESSAGE_NOTE
  if (message.role !== "tool") return message
  return { role: "tool", results: message.results.map((result) => ({ ...result, output: TEXT_NOTE })) }
}

const withoutImages = (entry: Entry, refused: ReadonlyArray<string>): Entry => {
  let index = 0
  const messages = entry.messages.map((message): Message => {
    if (message.role !== "user") return message
    const isRefused = (): boolean => refused.includes(imageKey(entry.itemId, index++))
    return {
      role: "user",
      parts: message.parts.map((part) => (part.type === "image" && isRefused() ? IMAGE_NOTE : part)),
    }
  })
  return { ...entry, messages, images: entry.images.filter((key) => !refused.includes(key)) }
}

const rememberedEntry = remembered<Entry>()

/** A model that takes no tools takes no calls or results in its history either. */
const withCallsInWords = (entry: Entry): Entry => ({
  ...entry,
  messages: entry.messages.map((message): Message => {
    if (message.role !== "assistant" && message.role !== "tool") return message
    return { role: message.role === "tool" ? "user" : "assistant", parts: [{ type: "text", text: inWords(message) }] }
  }),
})

export const entriesWithout = (all: ReadonlyArray<Entry>, omitted: Omitted): ReadonlyArray<Entry> => {
  const { images, texts, entries, allTools } = omitted
  if (images.length + texts.length + entries.length === 0 && !allTools) return all
  const left = all.map((entry) => {
    if (entries.includes(entry.itemId)) return { ...entry, messages: [MESSAGE_NOTE], images: [], contextTokens: null }
    if (texts.includes(entry.itemId)) {
      return rememberedEntry(entry, [], () => ({ ...entry, messages: entry.messages.map(withoutText), images: [] }))
    }
    const refused = entry.images.filter((key) => images.includes(key))
    return refused.length === 0 ? entry : rememberedEntry(entry, refused, () => withoutImages(entry, refused))
  })
  return allTools ? left.map(withCallsInWords) : left
}

/** It changes with the schema, so a tool that was mended is offered whole again. */
export const toolKey = ({ name, inputSchema }: ToolSpec): string => `${name}/${digestOf(inputSchema)}`

/** The alternatives at the top of a schema, which Anthropic and OpenAI refuse. */
export const branchesOf = ({ anyOf, oneOf, allOf }: JsonObject): ReadonlyArray<JsonObject> =>
  [anyOf, oneOf, allOf].flat().filter(isRecord)

const plainProperty = (schema: unknown): JsonObject => {
  if (!isRecord(schema) || !isString(schema.type)) return {}
  return { type: schema.type, ...(schema.type === "array" && { items: plainProperty(schema.items) }) }
}

/** The tool with only the names and types of its parameters, and its real schema as a note. It can still be called. */
const withPlainSchema = ({ name, description, inputSchema }: ToolSpec): ToolSpec => {
  const properties = [inputSchema, ...branchesOf(inputSchema)]
    .flatMap(({ properties }) => (isRecord(properties) ? Object.entries(properties) : []))
    .map(([key, schema]) => [key, plainProperty(schema)])
  return {
    name,
    description: `${description}\n\nIts input must fit this JSON Schema: ${JSON.stringify(inputSchema)}`,
    inputSchema: { type: "object", properties: Object.fromEntries(properties) },
  }
}

const NO_TOOLS_NOTE =
  "You have no tools here, because the server refused them. You cannot read or change files or run commands, so do not claim to."

export const offerWithout = <Offer extends { readonly system: string; readonly tools: ReadonlyArray<ToolSpec> }>(
  offer: Offer,
  { schemas, tools, allTools }: Omitted,
): Offer => {
  if (allTools) return { ...offer, system: `${offer.system}\n\n${NO_TOOLS_NOTE}`, tools: [] }
  if (schemas.length + tools.length === 0) return offer
  const gone = offer.tools.filter((tool) => tools.includes(toolKey(tool)))
  const notes = gone.map(({ name }) => `The tool ${name} cannot be offered, because the server refused it.`)
  return {
    ...offer,
    system: [offer.system, ...notes].join("\n\n"),
    tools: offer.tools
      .filter((tool) => !gone.includes(tool))
      .map((tool) => (schemas.includes(toolKey(tool)) ? withPlainSchema(tool) : tool)),
  }
}
