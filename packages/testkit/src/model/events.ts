import type { ServerSentEvent } from "./dialect.ts"

export const event = (type: string, fields: object = {}): ServerSentEvent => ({
  event: type,
  data: { type, ...fields },
})

/** Text goes in two deltas, so that a driver has to join them. */
export const halves = (text: string): ReadonlyArray<string> => {
  const characters = [...text]
  const middle = Math.ceil(characters.length / 2)
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")].filter((half) => half !== "")
}

export const argumentText = (input: unknown): string => (typeof input === "string" ? input : JSON.stringify(input))
