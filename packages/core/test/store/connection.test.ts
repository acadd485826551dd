import { statSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { rootMessage } from "../../src/store/errors.ts"
import { connect } from "../../src/store/sqlite/connection.ts"

it.scoped("runs a statement once the lock that kept it from being prepared is gone", () =>
  Effect.gen(function* () {
    const file = join(yield* scratchFolder, "notes.db")
    const [holder, reader] = [yield* connect(file, false), yield* connect(file, false)]
    yield* reader.execute("PRAGMA busy_timeout = 0")
    yield* Effect.forEach(["CREATE TABLE notes AS SELECT 'one' AS text", "BEGIN EXCLUSIVE"], holder.execute)
    const readNotes = reader.run(reader.sql`SELECT text FROM notes`)
    expect(rootMessage(yield* Effect.flip(readNotes))).toBe("database is locked")

    yield* holder.execute("COMMIT")
    expect(yield* readNotes).toEqual([{ text: "one" }])
    expect(statSync(file).mode & 0o777).toBe(0o600)
  }),
)

it.scoped("names a file that cannot be opened", () =>
  Effect.gen(function* () {
    const file = join(yield* scratchFolder, "missing", "notes.db")
    expect(yield* Effect.flip(connect(file, false))).toMatchObject({
      _tag: "StoreUnreadable",
      message: expect.stringContaining(`Cannot open ${file}`),
    })
  }),
)
