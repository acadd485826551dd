/** Sharing a shorter text would save less than it costs. */
const LONG_TEXT = 16 * 1024

interface Shared {
  readonly text: string
  holders: number
}

/** Swaps each long text in the value for an equal one that is in memory already. Gives the function that lets them go. */
export type ShareTexts = (value: unknown) => () => void

/** Each subscriber reads its own rows from the store. Those that then stop reading would each keep a copy of a huge message. */
export const makeSharedTexts = (): ShareTexts => {
  const texts = new Map<string, Shared>()

  const share = (value: unknown, held: Array<Shared>): void => {
    if (typeof value !== "object" || value === null) return
    for (const [name, field] of Object.entries(value)) {
      if (typeof field !== "string") share(field, held)
      else if (field.length >= LONG_TEXT) {
        const shared = texts.get(field) ?? { text: field, holders: 0 }
        if (shared.holders++ === 0) texts.set(field, shared)
        held.push(shared)
        Reflect.set(value, name, shared.text)
      }
    }
  }

  return (value) => {
    const held: Array<Shared> = []
    share(value, held)
    return () => {
      for (const shared of held.splice(0)) if (--shared.holders === 0) texts.delete(shared.text)
    }
  }
}
