import { remembered } from "../remembered.ts"
import type { Message } from "./port.ts"

/** Each piece costs a write to the socket, and the last is encoded anew for each request. */
const MESSAGES_PER_PIECE = 64

/**
 * A body that `fetch` streams from the pieces as they are, and can send again after a redirect. It would copy
 * a buffer twice for each request, and a long thread's requests would then hold more memory than all else.
 */
class PiecedBody extends Blob {
  readonly #pieces: ReadonlyArray<Buffer<ArrayBuffer>>

  constructor(pieces: ReadonlyArray<Buffer<ArrayBuffer>>) {
    super([], { type: "application/json" })
    this.#pieces = pieces
    Object.defineProperty(this, "size", { value: pieces.reduce((total, { length }) => total + length, 0) })
  }

  override stream(): ReadableStream<Uint8Array<ArrayBuffer>> {
    return new ReadableStream({
      start: (stream) => {
        for (const piece of this.#pieces) stream.enqueue(piece)
        stream.close()
      },
    })
  }

  override arrayBuffer(): Promise<ArrayBuffer> {
    return this.slice().arrayBuffer()
  }

  override async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return new Uint8Array(await this.arrayBuffer())
  }

  override text(): Promise<string> {
    return this.slice().text()
  }

  override slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([...this.#pieces]).slice(start, end, type)
  }
}

export type BodyEncoder = (
  fields: { readonly model: string },
  opening: ReadonlyArray<object>,
  messages: ReadonlyArray<Message>,
) => Blob

/**
 * Writes a JSON object of `fields` and the list `key`, which has `opening` first. The start that a request
 * shares with an earlier one is not encoded again, so `translate` must depend on nothing but its message.
 */
export const bodyEncoder = (key: string, translate: (message: Message) => ReadonlyArray<object>): BodyEncoder => {
  const rememberedPiece = remembered<Buffer<ArrayBuffer>>()
  const encode = (messages: ReadonlyArray<Message>): Buffer<ArrayBuffer> => {
    const elements = JSON.stringify(messages.flatMap(translate)).slice(1, -1)
    return Buffer.from(elements === "" ? "" : `,${elements}`)
  }

  return (fields, opening, messages) => {
    const pieces = [Buffer.from(JSON.stringify({ ...fields, [key]: opening }).slice(0, -"]}".length))]
    for (const [at, first] of messages.entries()) {
      if (at % MESSAGES_PER_PIECE !== 0) continue
      const some = messages.slice(at, at + MESSAGES_PER_PIECE)
      const piece = rememberedPiece(first, some, () => encode(some))
      const needsComma = opening.length > 0 || pieces.length > 1
      if (piece.length > 0) pieces.push(needsComma ? piece : piece.subarray(1))
    }
    return new PiecedBody([...pieces, Buffer.from("]}")])
  }
}
