import { readFile, rename, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { KnownFolder } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { foldersAbove } from "../files/boundary.ts"
import { identify } from "../workspace/identity.ts"

/** Where a data folder is: itself, and then each folder above it. */
export type Location = ReadonlyArray<KnownFolder>

const Locations = Schema.parseJson(Schema.Array(Schema.Array(KnownFolder)))

const fileIn = (data: string): string => join(data, "heddle.location")

export const locate = (data: string): Effect.Effect<Location> =>
  Effect.forEach([data, ...foldersAbove(data)], (path) =>
    Effect.map(identify(path), (identity) => (identity === undefined ? [] : [{ path, identity }])),
  ).pipe(Effect.map((folders) => folders.flat()))

/** Where earlier starts found the data folder. Without this record, threads follow a move only by `thread.update`. */
export const readLocations = (data: string): Effect.Effect<ReadonlyArray<Location>> =>
  Effect.tryPromise(() => readFile(fileIn(data), "utf8")).pipe(
    Effect.flatMap(Schema.decode(Locations)),
    Effect.orElseSucceed(() => []),
  )

/** A full disk must not fail a start, and the next start writes it again. */
export const writeLocations = (data: string, locations: ReadonlyArray<Location>): Effect.Effect<void> =>
  Effect.tryPromise(async () => {
    const draft = join(data, ".heddle-location.tmp")
    await writeFile(draft, JSON.stringify(locations), { mode: 0o600, flush: true })
    await rename(draft, fileIn(data))
  }).pipe(Effect.ignore)
