import type { ItemStatus } from "@heddle/contracts"
import type { ImportedItem, Prompt, ProviderItem, SessionPart } from "@heddle/core"

/** An item as a driver would report it. */
export const importedItem = (item: ProviderItem, status: ItemStatus, at: string | null): ImportedItem => ({
  type: "item",
  at,
  body: item.type === "user_message" ? { ...item, images: [] } : item,
  status: status === "running" ? "interrupted" : status,
})

/** Nothing for an empty text: much reasoning has none. */
export const prose = (type: "assistant_message" | "reasoning", text: string, at: string | null): Array<ImportedItem> =>
  text === "" ? [] : [importedItem({ type, text }, "completed", at)]

/** Tells of what the file holds beside the conversation. No model is given it. */
export const aside = (code: "left_out" | "user_command", text: string, at: string | null = null): ImportedItem => ({
  type: "item",
  at,
  body: { type: "notice", code, text },
  aside: true,
})

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

/** Only the usage among the parts, as that of work which the thread does not show. */
export async function* spentIn(key: string, parts: AsyncIterable<SessionPart>): AsyncGenerator<SessionPart> {
  for await (const part of parts) {
    if (part.type === "usage") yield { ...part, spentIn: part.spentIn ?? key }
    else if (part.type === "problem") yield part
  }
}

export const steer = (prompt: Prompt, at: string | null): ImportedItem => ({
  type: "item",
  at,
  body: { type: "user_message", inputIntent: "steer", ...prompt },
})

/** A subagent's item goes under its call, unless it is already under a call of that subagent. */
export const nestedUnder = <Part extends { readonly type: string }>(key: string, part: Part): Part =>
  part.type === "item" ? { parentKey: key, ...part } : part
