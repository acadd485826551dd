import { isTooDeep, type JsonObject } from "@heddle/contracts"
import * as Option from "effect/Option"
import { isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { isBlank, wellFormed } from "./content.ts"
import type { AssistantPart, Message, ToolCallPart } from "./port.ts"

const parseJson = Schema.decodeOption(Schema.parseJson())

export const isCall = (part: AssistantPart): part is ToolCallPart => part.type === "tool_call"

/** No text at all is a call without arguments, unless the reply was cut off before they began. */
export const parseArguments = (text: string, cutOff: boolean): JsonObject | string => {
  if (isBlank(text)) return cutOff ? text : {}
  return parseJson(text).pipe(
    Option.filter(isRecord),
    Option.filter((input) => !isTooDeep(input)),
    Option.getOrElse(() => text),
  )
}

/** Servers refuse a history whose arguments are not an object, so raw text goes back inside one. */
export const argumentsOf = ({ input }: ToolCallPart): JsonObject =>
  typeof input === "string" ? { INVALID_JSON: wellFormed(input) } : input

/** Spells a name or an id in the characters that every API takes. */
export const plainName = (name: string, maxLength: number): string =>
  name.replace(/[^\w-]/g, "_").slice(0, maxLength) || "_"

/**
 * Gives every call a valid name and an id of its own, since history may come from a server that repeats
 * its ids or spells them freely. A new id depends only on earlier calls, so the prefix stays stable.
 * A message that needs no change stays the same object.
 */
export const withValidCalls = (
  messages: ReadonlyArray<Message>,
  spellId: (id: string) => string,
): ReadonlyArray<Message> => {
  const taken = new Set<string>()
  let unanswered: Array<{ readonly original: string; readonly id: string }> = []

  const rename = (call: ToolCallPart): AssistantPart => {
    let id = spellId(call.id)
    for (let serial = taken.size; taken.has(id); serial++) id = spellId(`call_${serial}`)
    taken.add(id)
    unanswered.push({ original: call.id, id })
    const name = plainName(call.name, 64)
    return id === call.id && name === call.name ? call : { ...call, id, name }
  }
  const answeredId = (callId: string): string => {
    const call = unanswered.find(({ original }) => original === callId)
    unanswered = unanswered.filter((other) => other !== call)
    return call?.id ?? callId
  }

  return messages.map((message) => {
    if (message.role === "assistant" && message.parts.some(isCall)) {
      const parts = message.parts.map((part) => (isCall(part) ? rename(part) : part))
      return parts.every((part, at) => part === message.parts[at]) ? message : { ...message, parts }
    }
    if (message.role !== "tool") return message
    const results = message.results.map((result) => ({ ...result, callId: answeredId(result.callId) }))
    return results.every(({ callId }, at) => callId === message.results[at]?.callId) ? message : { ...message, results }
  })
}
