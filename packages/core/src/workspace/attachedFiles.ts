import { hash } from "node:crypto"
import { appendFile, lstat, mkdir, readdir, readFile, rm, rmdir, utimes, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { type Attachment, type StorageFailed, WorkspaceFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import { makeKeyedLock } from "../engine/keyedLock.ts"
import { ATTACHED, isFile, pathOfFile } from "../history/files.ts"
import { pathTo, readBack } from "../history/path.ts"
import { familyHasFiles, readBlob } from "../store/blobs.ts"
import type { Transaction } from "../store/Database.ts"
import { rootMessage } from "../store/errors.ts"
import { ABSENT, unless } from "./git/disk.ts"
import { fromText } from "./git/paths.ts"
import { replaceFile } from "./git/replaceFile.ts"

/*
 * Attachments that a model cannot take are copied into the thread's folder, the one place that every agent may read.
 * Git ignores them, and so do snapshots. Each thread that works there lists the copies that it uses, so that the last
 * one to be deleted removes them. A thread without a list is new to the folder, and gets those of its whole path.
 */

const LIST = /^\.used-[\da-f]{16}$/
const listOf = (folder: string, threadId: string): string =>
  join(folder, ATTACHED, `.used-${hash("sha256", threadId).slice(0, 16)}`)

/** Every copy gets this time, so one with another has been edited. */
const COPIED_AT = new Date("2000-01-01T00:00:00Z")

const folderLock = makeKeyedLock()

const onDisk = <A>(folder: string, work: () => Promise<A>): Effect.Effect<A, WorkspaceFailed> =>
  Effect.tryPromise({
    try: work,
    catch: (cause) =>
      new WorkspaceFailed({
        message: `Attached files cannot be kept in ${join(folder, ATTACHED)}: ${rootMessage(cause)}.`,
      }),
  })

const statOf = (path: string) => unless(ABSENT, lstat(path))

/** A link that a repository brought along would lead the copies elsewhere. */
const makeFolder = async (path: string): Promise<void> => {
  await unless(["EEXIST"], mkdir(path, { mode: 0o700 }))
  if (!(await lstat(path)).isDirectory()) throw new Error(`${path} is not a folder. Move it away`)
}

const readList = async (list: string): Promise<ReadonlyArray<string>> =>
  (await statOf(list))?.isFile() ? (await readFile(list, "utf8")).split("\n").filter(Boolean) : []

const copy = (read: Transaction, folder: string, threadId: string, files: ReadonlyArray<Attachment>) =>
  Effect.gen(function* () {
    const root = join(folder, ATTACHED)
    yield* onDisk(folder, async () => {
      await makeFolder(root)
      await unless(["EEXIST"], writeFile(join(root, ".gitignore"), "*\n", { flag: "wx" }))
    })
    for (const file of files) {
      const path = join(folder, pathOfFile(file))
      if (yield* onDisk(folder, () => statOf(path))) continue
      const blob = yield* read(readBlob(file.blobId))
      if (blob === null) return yield* Effect.dieMessage(`Attachment ${file.blobId} is missing from the store`)
      yield* onDisk(folder, async () => {
        await makeFolder(dirname(path))
        await replaceFile(fromText(path), blob.data, { mode: 0o400 })
        await utimes(path, COPIED_AT, COPIED_AT)
      })
    }
    const lines = files.map((file) => `${pathOfFile(file)}\n`).join("")
    yield* onDisk(folder, () => appendFile(listOf(folder, threadId), lines, { mode: 0o600 }))
  }).pipe(folderLock(folder))

const filesOnPath = (read: Transaction, { head }: ThreadState) =>
  Effect.gen(function* () {
    const files: Array<Attachment> = []
    yield* readBack(pathTo(read, head?.runId ?? null), { start: 0, end: head?.rowCount ?? 0 }, ({ item }) => {
      if (item.type === "user_message") files.push(...item.attachments.filter(isFile))
      return true
    })
    return files
  })

/** Puts into the folder the files that a new message names, and those of the thread's history that may be missing. */
export const provideFiles = (
  read: Transaction,
  thread: ThreadState,
  folder: string,
  attachments: ReadonlyArray<Attachment>,
): Effect.Effect<void, StorageFailed | WorkspaceFailed> =>
  Effect.gen(function* () {
    if (!(yield* read(familyHasFiles(thread.rootThreadId)))) return
    const isNewHere = (yield* onDisk(folder, () => statOf(listOf(folder, thread.id)))) === undefined
    const files = [...(isNewHere ? yield* filesOnPath(read, thread) : []), ...attachments.filter(isFile)]
    if (isNewHere || files.length > 0) yield* copy(read, folder, thread.id, files)
  })

/** Removes the copies that only this thread uses, unless somebody has edited them. */
export const withdrawFiles = (folder: string, threadId: string): Effect.Effect<void, WorkspaceFailed> =>
  onDisk(folder, async () => {
    const [root, own] = [join(folder, ATTACHED), listOf(folder, threadId)]
    if (!(await statOf(root))?.isDirectory() || (await statOf(own)) === undefined) return
    const lists = (await readdir(root)).flatMap((name) => (LIST.test(name) ? join(root, name) : []))
    const needed = (await Promise.all(lists.filter((list) => list !== own).map(readList))).flat()
    for (const line of await readList(own)) {
      const path = join(folder, line)
      const isCopy = dirname(dirname(path)) === root && (await statOf(path))?.mtimeMs === COPIED_AT.getTime()
      if (!isCopy || needed.includes(line)) continue
      await rm(path)
      await unless(["ENOTEMPTY"], rmdir(dirname(path)))
    }
    await rm(own)
    if ((await readdir(root)).every((name) => name === ".gitignore")) await rm(root, { recursive: true })
  }).pipe(folderLock(folder))
