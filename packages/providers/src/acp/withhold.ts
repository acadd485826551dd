import type { PortableMessage, ProviderItem } from "@heddle/core"

/*
 * History from the log goes with a prompt, and so through the user's hooks, which may object to what another provider was
 * told. Only a prompt that passes reaches the model, so the prompt is sent again with less of the history until one does.
 */

type History = ReadonlyArray<PortableMessage>

/** Each attempt runs the user's hooks again. */
const MOST_TURNS_TRIED_ALONE = 20

/** Best first: without one of the newest turns, and then with an ever shorter end, down to nothing. */
export function* lesserHistories(messages: History): Generator<History> {
  const starts = messages.flatMap(({ role }, at) => (at === 0 || role === "user" ? at : []))
  const turns = starts.map((start, at) => messages.slice(start, starts[at + 1]))
  if (turns.length > 1) {
    for (const turn of turns.slice(-MOST_TURNS_TRIED_ALONE).reverse())
      yield turns.filter((kept) => kept !== turn).flat()
  }
  for (let kept = turns.length >> 1; kept > 0; kept >>= 1) yield turns.slice(-kept).flat()
  if (turns.length > 0) yield []
}

export const withheldItem = (count: number): ProviderItem => ({
  type: "handoff",
  text: `A hook objected to the earlier messages, so the model was not given ${count} of them.`,
})
