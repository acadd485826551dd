import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { importerOf } from "@heddle/embed/config"
import { echoProvider } from "@heddle/providers/echo"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { embeddedApi } from "../../src/cli/connection/embedded.ts"
import { scratchFolder } from "./binary.ts"
import { commandsOn } from "./inProcess.ts"

const turn = (sessionId: string, n: number) => {
  const common = { sessionId, timestamp: "2025-03-04T05:06:07.000Z" }
  const usage = { input_tokens: 1000, output_tokens: 100 }
  const answer = { id: `m${n}`, model: "claude-sonnet-5-5", content: [{ type: "text", text: "ok" }], usage }
  return [
    {
      type: "user",
      uuid: `u${n}`,
      parentUuid: n === 1 ? null : `a${n - 1}`,
      message: { content: `${sessionId} ${n}` },
    },
    { type: "assistant", uuid: `a${n}`, parentUuid: `u${n}`, message: { ...answer, stop_reason: "end_turn" } },
  ]
    .map((record) => `${JSON.stringify({ ...common, ...record })}\n`)
    .join("")
}

const prepare = Effect.gen(function* () {
  for (const name of ["HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"]) vi.stubEnv(name, scratchFolder())
  onTestFinished(() => void vi.unstubAllEnvs())
  const home = scratchFolder()
  mkdirSync(join(home, "projects", "p"), { recursive: true })
  const importer = importerOf({ work: { env: { CLAUDE_CONFIG_DIR: home } } })
  const api = yield* embeddedApi(scratchFolder(), [echoProvider], [], undefined, importer)
  const fileOf = (name: string) => join(home, "projects", "p", `${name}.jsonl`)
  for (const name of ["one", "two"]) writeFileSync(fileOf(name), turn(name, 1))
  return { api, run: commandsOn(api), fileOf }
})

it.scopedLive("lists sessions, imports them all, and then adds only what is new", () =>
  Effect.gen(function* () {
    const { api, run, fileOf } = yield* prepare
    expect((yield* run("import")).out).toMatch(/new +claude .*one 1 .*one\.jsonl/)
    const first = yield* run("import --all", null, { device: "screen" })
    expect(first).toMatchObject({ code: 0, out: "Imported 2 sessions, added turns to 0, skipped 0.\n" })
    expect(first.err).toMatch(/█+░+ 1\/2/)
    expect(readFileSync(fileOf("one"), "utf8")).toBe(turn("one", 1))
    expect((yield* run("list")).out).not.toContain("just now")

    const { sessions } = yield* api["import.list"]({})
    yield* run(`delete ${sessions.find(({ nativeId }) => nativeId === "two").threadId} --yes`)
    for (const name of ["one", "two"]) appendFileSync(fileOf(name), turn(name, 2))
    expect((yield* run("import --all")).out).toBe("Imported 0 sessions, added turns to 1, skipped 1.\n")
    expect((yield* run("import --all")).out).toBe("Imported 0 sessions, added turns to 0, skipped 2.\n")
    const { threads } = yield* api["shell.get"]({})
    expect(threads).toMatchObject([{ visibleItemCount: 4 }])
    const { total } = yield* api["cost.get"]({ threadId: threads[0].id })
    expect(total).toMatchObject({ tokenUsage: { output: 200 }, unpricedTokens: 0, estimated: true })
  }),
)

it.scopedLive("marks the cost of a summary that the file does not count as an estimate", () =>
  Effect.gen(function* () {
    const { run, fileOf } = yield* prepare
    const boundary = { type: "system", subtype: "compact_boundary", uuid: "b", compactMetadata: { preTokens: 1100 } }
    writeFileSync(fileOf("one"), `${turn("one", 1)}${JSON.stringify(boundary)}\n`)
    yield* run(`import ${fileOf("one")}`)
    expect((yield* run("cost")).out).toMatch(/^Total +1,000 +0 +0 +100 +about \$\S+, with 1,100 estimated tokens$/m)
  }),
)

it.scopedLive("imports one file into the same thread each time, and names its bad lines", () =>
  Effect.gen(function* () {
    const { run, fileOf } = yield* prepare
    appendFileSync(fileOf("one"), '{"type":"us')
    const first = yield* run(["import", fileOf("one"), "--id", "mine"])
    expect(first).toMatchObject({ code: 0, out: "mine\n", err: expect.stringContaining("one.jsonl:3: ") })
    expect(yield* run(["import", fileOf("one")])).toMatchObject({
      out: "mine\n",
      err: expect.stringContaining("0 runs"),
    })
    expect(yield* run(["import", fileOf("none")])).toMatchObject({
      code: 1,
      err: expect.stringContaining("none.jsonl"),
    })
    expect((yield* run(["import", fileOf("one"), "--all"])).code).toBe(2)
  }),
)
