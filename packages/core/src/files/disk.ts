import { hash } from "node:crypto"
import type { Stats } from "node:fs"
import { lstat, open, rename, unlink } from "node:fs/promises"
import { basename, dirname } from "node:path"
import { type BytePath, toBytes } from "./paths.ts"

export const hasCode = (error: unknown, codes: ReadonlyArray<string>): boolean =>
  error instanceof Error && "code" in error && codes.some((code) => code === error.code)

export const ABSENT = ["ENOENT", "ENOTDIR"]
export const UNREADABLE = ["EACCES", "EPERM", "ELOOP", "ENAMETOOLONG"]

/** Turns the failures that are an answer, such as "there is no such file", into `undefined`. */
export const unless = <A>(codes: ReadonlyArray<string>, attempt: Promise<A>): Promise<A | undefined> =>
  attempt.catch((error: unknown) => (hasCode(error, codes) ? undefined : Promise.reject(error)))

export const inspect = (path: BytePath): Promise<Stats | undefined> => unless(ABSENT, lstat(toBytes(path)))

/** Syncing a file saves its content. Its name is only safe once its folder is synced too. */
export const syncFolder = async (path: BytePath): Promise<void> => {
  const handle = await unless(ABSENT, open(toBytes(path), "r"))
  if (handle === undefined) return
  await unless(["EINVAL", "ENOTSUP"], handle.sync()).finally(() => handle.close())
}

const BATCH = 64

/** Visits a few items at a time, so that others still get Node's thread pool. `items` may grow meanwhile. */
export const inBatches = async <A>(
  items: ReadonlyArray<A>,
  signal: AbortSignal,
  visit: (item: A) => Promise<void>,
): Promise<void> => {
  for (let done = 0; done < items.length; ) {
    signal.throwIfAborted()
    const batch = items.slice(done, done + BATCH)
    await all(batch.map(visit))
    done += batch.length
  }
}

/** `Promise.all`, except that a failure leaves nothing running. */
export const all = async <const T extends ReadonlyArray<Promise<unknown>>>(attempts: T) => {
  await Promise.allSettled(attempts)
  return Promise.all(attempts)
}

/** A name beside a path. It is the same every time, so that whoever comes after a crash knows whose it is. */
export const besideOf = (path: BytePath, ending: "old" | "tmp"): BytePath =>
  `${dirname(path)}/.heddle-${hash("sha1", basename(path)).slice(0, 16)}.${ending}`

/** Writes one of Heddle's own files whole or not at all. The caller syncs its folder. */
export const replaceFile = async (
  path: BytePath,
  content: Buffer,
  { mode }: { readonly mode: number },
): Promise<void> => {
  const draft = toBytes(besideOf(path, "tmp"))
  await unless(ABSENT, unlink(draft))
  try {
    const file = await open(draft, "wx", mode)
    await file
      .writeFile(content)
      .then(() => file.sync())
      .finally(() => file.close())
    await rename(draft, toBytes(path))
  } catch (error) {
    await unless(ABSENT, unlink(draft))
    throw error
  }
}
