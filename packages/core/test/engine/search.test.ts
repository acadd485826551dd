import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { searchThreads } from "../../src/engine/queries/search.ts"
import { rebuildStore, verifyIndex, verifyStore } from "../../src/maintenance/verify.ts"
import { Database, inDialect } from "../../src/store/Database.ts"
import { beginStaging, discardStaged } from "../../src/store/log/staging.ts"
import { select, storeOf } from "../store/access.ts"
import { reply, startWorld, type World } from "./world.ts"

const search = (heddle: World, query: string, limit?: number) =>
  Effect.map(heddle.api["threads.search"]({ query, limit }), ({ hits }) => hits)

const marked = (heddle: World, query: string) =>
  Effect.map(search(heddle, query), (hits) =>
    hits.flatMap(({ snippet, matches }) => matches.map(({ start, end }) => snippet.slice(start, end))),
  )

it.scoped("matches words, identifiers, paths, accents and CJK, and takes operators as text", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    yield* heddle.played(
      "Call parseRunId in src/store/log.ts with max_retry_count on GitHub",
      "😀 Cafe\u0301 Straße ΟΔΟΣ 数据库迁移失败 サーバーが 검색을",
      'cats AND "dogs" <b>NEAR(mice)</b>',
    )
    const cases = {
      PARSERUNID: ["parseRunId"],
      RunId: ["RunId"],
      parse_run: ["parseRun"],
      github: ["GitHub"],
      maxRetry: ["max_retry"],
      "store/log.ts": ["store/log.ts"],
      "log/store": [],
      id_git: [],
      "stor call": ["Call", "store"],
      "call cats": [],
      "café strasse οδος": ["Cafe\u0301", "Straße", "ΟΔΟΣ"],
      迁移: ["迁移"],
      移迁: [],
      "ｻｰﾊﾞｰ 검색 😀": ["😀", "サーバー", "검색"],
      '"dogs AND': ["AND", "dogs"],
      "cats OR dogs": [],
      "-cats* ^NEAR(": ["cats", "NEAR"],
      "words:cats": [],
      '" * \u0000 \ud800': [],
      "": [],
    }
    for (const [query, expected] of Object.entries(cases)) expect(yield* marked(heddle, query), query).toEqual(expected)
    expect(yield* search(heddle, "mice")).toMatchObject([{ snippet: 'cats AND "dogs" <b>NEAR(mice)</b>' }])
  }),
)

it.scoped("ranks messages, cuts a long one around its matches, and says where each is", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const thread = yield* heddle.thread([], { title: "Looms" })
    const filler = "and so on ".repeat(40)
    const turn = yield* heddle.begin(thread, "warp weft")
    yield* turn.channel.finish("thought", { type: "reasoning", text: "warp weft" })
    yield* turn.channel.start("reply", reply(""))
    yield* turn.channel.finish("reply", reply(`warp ${filler} warp and weft ${filler}`))
    yield* turn.complete
    const { visibleTurnItems } = yield* thread.idle

    const hits = yield* search(heddle, "weft warp")
    expect(hits).toMatchObject([
      { threadId: "source", title: "Looms", runId: "source:run:1", type: "user_message", position: 0 },
      { type: "assistant_message", position: 2, itemId: visibleTurnItems[2].item.id },
    ])
    expect(hits[1].snippet).toMatch(/^….{20,40}warp and weft.{100,130}…$/)
    expect(yield* search(heddle, "warp", 1)).toHaveLength(1)
  }),
)

it.scoped("finds phrases anywhere in a message of any length, and ranks a whole word first", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const many = Array.from({ length: 30_000 }, (_, index) => `${index}${"x".repeat(40)}`).join(" ")
    const turn = yield* heddle.begin(yield* heddle.thread(), "loom")
    yield* turn.channel.finish("long", reply(`${many} ${"to ".repeat(300)} to shuttle ${"𝕏".repeat(900)}`))
    yield* turn.channel.finish("short", reply("looming"))
    yield* turn.complete
    yield* heddle.steps({ type: "await_thread_idle", threadId: "source" })

    expect(yield* marked(heddle, "to-shutt")).toEqual(["to shuttle"])
    expect(yield* search(heddle, "29999x 0xx shuttle")).toHaveLength(1)
    expect(yield* search(heddle, "shuttle-to")).toEqual([])
    expect(yield* marked(heddle, "loom")).toEqual(["loom", "looming"])
  }),
)

it.scoped("finds shared history once, under a thread that has it, and erases the rest from the files", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const source = yield* heddle.played("note ZEBRAFISH", "note QUOKKAS")
    const fork = yield* source.fork({ atRun: 1, id: "fork" })
    const places = Effect.map(
      Effect.suspend(() => search(heddle, "note")),
      (hits) => hits.map(({ threadId, position }) => `${threadId} ${position}`).sort(),
    )
    // Only the index has the words in lower case.
    const onDisk = storeOf(heddle).everything
    expect(yield* places).toEqual(["source 0", "source 1"])
    expect(onDisk()).toContain("uokkas")

    yield* source.rollback({ toRun: 0 })
    expect(yield* places).toEqual(["fork 0", "source null"])
    yield* heddle.dispatch({ type: "thread.delete", threadId: "source" })
    expect(yield* places).toEqual(["fork 0"])
    expect(onDisk()).not.toContain("uokkas")
    yield* fork.rollback({ toRun: 0, of: source })
    expect(yield* places).toEqual(["fork null"])
    yield* heddle.dispatch({ type: "thread.delete", threadId: "fork" })
    expect(yield* places).toEqual([])
    expect(onDisk()).not.toContain("ebrafish")
  }),
)

it.scoped("leaves no start of a deleted word as the key of a page", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const words = (stem: string) => Array.from({ length: 3000 }, (_, i) => `${i}${stem}a ${i}${stem}b`).join(" ")
    yield* heddle.played(words("hush"))
    yield* heddle.play(yield* heddle.thread([], { threadId: "other" }), words("open"))
    yield* heddle.dispatch({ type: "thread.delete", threadId: "source" })

    expect(storeOf(heddle).everything().includes("hush")).toBe(false)
    expect(yield* marked(heddle, "2999openb")).toEqual(["2999openb"])
  }),
)

it.scoped("verify finds, and rebuild mends, a damaged index", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    yield* heddle.played("alpha", "beta")
    const store = yield* storeOf(heddle).copy
    const [[{ id }]] = yield* select(store, "SELECT min(id) AS id FROM search_entries")
    const inIndex = {
      sqlite: [
        "INSERT INTO search_index (search_index) VALUES ('delete-all')",
        "INSERT INTO search_index (rowid, words) VALUES (999, '')",
        `INSERT INTO search_index (search_index, rowid, words) VALUES ('delete', ${id}, 'alpha');
        INSERT INTO search_index (rowid, words) VALUES (${id}, 'gamma')`,
      ],
      postgres: [
        "DELETE FROM search_index",
        "INSERT INTO search_index VALUES (999, 0, '')",
        `UPDATE search_index SET words = ' gamma ' WHERE id = ${id}`,
      ],
    }
    for (const damage of [
      "DELETE FROM search_entries",
      "UPDATE search_entries SET position = 7",
      ...inIndex[store.kind],
    ]) {
      yield* store.execute(damage)
      expect((yield* verifyStore(store.reader)).mismatches[0], damage).toMatchObject({ table: "search_index" })
      yield* rebuildStore(store.writer)
      expect((yield* verifyStore(store.reader)).mismatches).toEqual([])
    }
  }),
)

it.scoped("hides the messages of an unfinished import, and takes them out of the index with it", () =>
  Effect.gen(function* () {
    const heddle = yield* startWorld()
    const thread = yield* heddle.played("note kept")
    const { sequence } = (yield* thread.get).thread
    yield* heddle.play(thread, "note staged")
    const store = yield* storeOf(heddle).copy

    yield* Effect.gen(function* () {
      const { read, write } = yield* Database
      yield* write(beginStaging("source", { sequence, runCount: 1 }))
      expect((yield* searchThreads({ query: "note", limit: 1 })).hits).toMatchObject([{ snippet: "note kept" }])
      yield* discardStaged("source")
      expect(yield* read(verifyIndex)).toEqual([])
      expect((yield* read(inDialect(({ search }) => search.readWordCounts))).map(({ word }) => word).sort()).toEqual([
        "kept",
        "note",
      ])
    }).pipe(Effect.provide(store.writer))
  }),
)
