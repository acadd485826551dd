import { expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { tableNames } from "../../src/projection/tables.ts"
import { rebuildStore, verifyStore } from "../../src/store/verify.ts"
import { copyStore, openFile } from "./file.ts"
import { livedIn } from "./lived.ts"

it.scoped("after deletes, a rebuild gives the same rows, with only the content that a living fork has", () =>
  Effect.gen(function* () {
    const heddle = yield* livedIn
    for (const threadId of ["source", "outer"]) yield* heddle.dispatch({ type: "thread.delete", threadId })
    const data = yield* scratchFolder
    yield* copyStore(heddle.data, data)
    const file = yield* openFile(data)
    const rowsOf = (table: string) =>
      file
        .prepare(`SELECT * FROM ${table}`)
        .all()
        .map((row: unknown) => JSON.stringify(row))
        .sort()
    const before = tableNames.map(rowsOf)
    yield* rebuildStore(data)

    expect(tableNames.map(rowsOf)).toEqual(before)
    expect((yield* verifyStore(data)).mismatches).toEqual([])
    const left = [...before.flat(), ...rowsOf("contents")].join()
    expect(left).toContain("private reply")
    expect(left).not.toMatch(/private (question|answer|focus|prompt alongside)/)
  }),
)
