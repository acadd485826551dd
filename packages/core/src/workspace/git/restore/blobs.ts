import { SnapshotError } from "../../Snapshots.ts"
import type { Store } from "../Store.ts"

/** Pairs each item with its content, from one git process and with one content in memory at a time. */
export async function* withContents<A extends { readonly id: string }>(
  store: Store,
  items: ReadonlyArray<A>,
  signal: AbortSignal,
): AsyncGenerator<readonly [A, Buffer], void> {
  if (items.length === 0) return
  const input = Buffer.from(items.map(({ id }) => `${id}\n`).join(""))
  const output = store.stream(["cat-file", "--batch", "--buffer"], { input, signal })
  let unread: Buffer = Buffer.alloc(0)

  const fill = async (bytes: number): Promise<void> => {
    if (unread.length >= bytes) return
    const chunks = [unread]
    for (let length = unread.length; length < bytes; ) {
      const { done, value } = await output.next()
      if (done) throw new Error("git's output ended early")
      chunks.push(value)
      length += value.length
    }
    unread = Buffer.concat(chunks)
  }

  try {
    for (const item of items) {
      // "<id> blob <size>\n<content>\n", or "<id> missing\n".
      while (!unread.includes("\n")) await fill(unread.length + 1)
      const start = unread.indexOf("\n") + 1
      const [, type, size] = unread.toString("latin1", 0, start - 1).split(" ")
      if (type !== "blob") {
        throw new SnapshotError({ message: `The saved file ${item.id} is missing from ${store.directory}.` })
      }
      const end = start + Number(size)
      await fill(end + 1)
      yield [item, unread.subarray(start, end)]
      unread = unread.subarray(end + 1)
    }
  } finally {
    await output.return()
  }
}
