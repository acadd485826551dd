import { mkdir, readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ABSENT, replaceFile, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { StoreUnreadable } from "../errors.ts"
import { unreadable } from "./connection.ts"

const PostgresMark = Schema.Struct({
  /** The URL, without its password. */
  database: Schema.String,
  /** Where that store's snapshots and private folders are, if not in this folder. */
  shared: Schema.optional(Schema.String),
})

/** Marks a folder that was served with a database, so that nobody takes a SQLite store there for the threads. */
export type PostgresMark = typeof PostgresMark.Type

const markFile = (data: string): string => join(data, "database.json")

const wayBack = (data: string): string =>
  `To use SQLite here, which lacks what was done since, remove ${markFile(data)}, and run \`heddle new-epoch\` if it has a store.`

export const readPostgresMark = (data: string): Effect.Effect<PostgresMark | undefined, StoreUnreadable> =>
  Effect.gen(function* () {
    const file = markFile(data)
    const text = yield* Effect.tryPromise({
      try: () => unless(ABSENT, readFile(file, "utf8")),
      catch: (failure) => unreadable(file, failure),
    })
    if (text === undefined) return undefined
    return yield* Effect.mapError(
      Schema.decodeUnknown(Schema.parseJson(PostgresMark))(text),
      () =>
        new StoreUnreadable({
          message: `${file} is damaged. \`heddle serve --database URL\` writes it again. ${wayBack(data)}`,
        }),
    )
  })

export const writePostgresMark = (data: string, mark: PostgresMark): Effect.Effect<void, StoreUnreadable> =>
  Effect.tryPromise({
    try: async () => {
      const text = `${JSON.stringify(mark)}\n`
      // A restart needs no room on the disk.
      if ((await unless(ABSENT, readFile(markFile(data), "utf8"))) === text) return
      await mkdir(data, { recursive: true, mode: 0o700 })
      await replaceFile(fromText(markFile(data)), Buffer.from(text), { mode: 0o600 })
      await syncFolder(fromText(data))
    },
    catch: (failure) => unreadable(markFile(data), failure),
  })

/** For whatever is about to open or make a SQLite store. */
export const refuseIfOnPostgres = (data: string): Effect.Effect<void, StoreUnreadable> =>
  Effect.flatMap(readPostgresMark(data), (mark) =>
    mark === undefined
      ? Effect.void
      : new StoreUnreadable({
          message: `The threads of ${data} are in ${mark.database}. Start \`heddle serve\` with --database, and commands go through it. verify, rebuild and gc take --database too. ${wayBack(data)}`,
        }),
  )
