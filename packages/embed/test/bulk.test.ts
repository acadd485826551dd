import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { livedIn } from "../../core/test/store/lived.ts"
import { copyOf, jsonChunks } from "../src/rpc/bulk.ts"
import { methods } from "../src/rpc/methods.ts"

const many = Array.from({ length: 1000 }, (_, index) => ({ index, text: '😀 "quoted"\n'.repeat(50), gone: undefined }))

const answer = {
  gone: undefined,
  empty: [],
  many,
  nested: { byId: Object.fromEntries([["__proto__", 1], ...many.map((row) => [`"${row.index}`, row])]), last: null },
}

it.effect("a long answer is serialised in chunks that join to its JSON, with other work in between", () =>
  Effect.gen(function* () {
    let waiting = 0
    const chunks = yield* jsonChunks(answer, (json) => {
      expect(waiting++).toBe(0)
      setImmediate(() => waiting--)
      return Buffer.from(json)
    })

    expect(chunks.length).toBeGreaterThan(3)
    expect(Buffer.concat(chunks).toString()).toBe(JSON.stringify(answer))
  }),
)

it.effect("a long answer's copy is equal, and shares nothing", () =>
  Effect.gen(function* () {
    const copy = yield* copyOf(answer)

    expect(JSON.stringify(copy)).toBe(JSON.stringify(answer))
    expect(copy.many[0]).not.toBe(many[0])
    expect(copy.nested.byId['"0']).not.toBe(many[0])
  }),
)

it.scoped("an answer that is sent verbatim is what its schema would make of it", () =>
  Effect.gen(function* () {
    const { api } = yield* livedIn
    for (const name of ["thread.get", "thread.items", "thread.runs", "events.read", "shell.get"]) {
      for (const threadId of ["source", "fork", "outer"]) {
        const given = yield* api[name]({ threadId })
        expect(Schema.encodeSync(methods.get(name).output)(given)).toEqual(given)
      }
    }
  }),
)
