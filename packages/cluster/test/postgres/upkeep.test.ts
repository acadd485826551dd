import { expect, it } from "@effect/vitest"
import { withPuppet } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { sweepBlobs } from "../../../core/src/maintenance/gc/index.ts"
import { inDialect } from "../../../core/src/store/Database.ts"
import { makeBlob, writeBlobs } from "../../../core/src/store/log/blobs.ts"
import { readThreadMarks } from "../../../core/src/store/log/marks.ts"
import { postgresAt } from "./access.ts"
import { creating, freshDatabase, openStore, sql } from "./world.ts"

/** The tables and indexes whose files hold the text. */
const filesWith = (url: string, text: string) =>
  sql(
    url,
    `CHECKPOINT; SELECT relname FROM pg_class
    WHERE CASE WHEN relkind IN ('r', 'i', 't') AND NOT relisshared
      THEN position('${text}' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0 END`,
  )

it.scoped("gc frees the blob that nothing names, and takes a deleted thread's words out of the files", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const stray = makeBlob("kept", "text/plain", Buffer.alloc(1000))
    yield* Effect.gen(function* () {
      const heddle = yield* withPuppet({ store: postgresAt(url) })
      const attachments = [{ name: "a.txt", mimeType: "text/plain", data: "YQ==" }]
      for (const [threadId, text] of Object.entries({ kept: `"blobId":"${stray.id}"`, gone: "quokkas" })) {
        const thread = yield* heddle.thread([], { threadId })
        yield* thread.post(text, { attachments })
        const turn = yield* heddle.puppet.nextTurn
        yield* turn.channel.finish("tool", { type: "tool_call", name: "long", input: {}, output: "x".repeat(200_000) })
        yield* Effect.zipRight(turn.complete, thread.idle)
      }
      yield* sql(url, "ANALYZE")
      expect(yield* filesWith(url, "quokkas")).toContainEqual({ relname: "search_words" })
      yield* heddle.dispatch({ type: "thread.delete", threadId: "gone" })
    }).pipe(Effect.scoped)

    const { read, write } = yield* openStore({ url, role: "alone" })
    yield* write(writeBlobs([stray]))
    expect(yield* write(sweepBlobs(false))).toEqual({ count: 1, bytes: 1000 })
    expect(yield* sql(url, "SELECT id FROM blobs")).toHaveLength(2)
    yield* read(inDialect(({ compact }) => compact))
    expect(yield* filesWith(url, "quokkas")).toEqual([])
  }),
)

it.scoped("gives an observer each thread's mark", () =>
  Effect.gen(function* () {
    const { read, write } = yield* openStore({ url: yield* freshDatabase, role: "alone" })
    yield* write(creating("t"))
    expect(yield* read(readThreadMarks(Number.MAX_SAFE_INTEGER, 5))).toEqual([
      { position: 1, id: "t", createdAt: expect.stringMatching(/^\d{4}-/), sequence: 1, deleted: false },
    ])
  }),
)
