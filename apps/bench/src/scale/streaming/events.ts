export type OnDelta = (delta: { readonly offset: number; readonly text: string }) => void

/** Takes the pieces of a stream of server-sent events, and reports the text that `textIn` finds in each event. */
export const textReader = (textIn: (event: string) => string | undefined, onDelta: OnDelta) => {
  let unfinished = ""
  let offset = 0
  return (piece: string): void => {
    const events = `${unfinished}${piece}`.split("\n\n")
    unfinished = events.pop() ?? ""
    for (const event of events) {
      const text = textIn(event)
      if (text === undefined) continue
      onDelta({ offset, text })
      offset += text.length
    }
  }
}

const contentIn = (event: string): string | undefined =>
  event.startsWith("data: {") ? JSON.parse(event.slice("data: ".length)).choices[0].delta.content : undefined

/** The same for a model's reply. */
export const deltaReader = (onDelta: OnDelta) => textReader(contentIn, onDelta)
