import { writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { parseJson } from "../../src/config/json.ts"
import { loadConfig } from "../../src/config/load.ts"
import { scratchFolder } from "./scratch.ts"

const loading = (content: string | Uint8Array, data = scratchFolder()) => {
  writeFileSync(join(data, "config.json"), content)
  return loadConfig({ file: undefined, data })
}

const sample = {
  providers: {
    work: { driver: "codex", command: "codex", args: ["app-server"], env: { CODEX_HOME: "/home/zoë/.codex" } },
    claudeAgent: { driver: "claude-agent", settingSources: ["project"] },
  },
  compaction: { auto: true },
  server: { allowedHosts: ["heddle.example.com"], allowedOrigins: ["https://app.example.com"] },
}
const text = JSON.stringify(sample, null, 2)

describe("loadConfig", () => {
  it.each<[string, string | Uint8Array]>([
    ["UTF-8", text],
    ["UTF-8 with a byte order mark and CRLF", `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["UTF-16LE", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["UTF-16LE without a byte order mark", Buffer.from(text, "utf16le")],
  ])("reads %s", async (_, content) => {
    expect(await Effect.runPromise(loading(content))).toEqual(sample)
  })

  it("needs no file in the data folder, but needs one that was named", async () => {
    const data = scratchFolder()
    expect(await Effect.runPromise(loadConfig({ file: undefined, data }))).toEqual({})
    const file = join(data, "absent.json")
    expect((await Effect.runPromise(Effect.flip(loadConfig({ file, data })))).message).toContain(
      `no config file at ${file}`,
    )
  })

  it("reads null as absent, at any depth", async () => {
    const nulls =
      '{"compaction": null, "providers": {"off": null, "c": {"driver": "codex", "command": null, "env": {"A": null}}}}'
    expect(await Effect.runPromise(loading(nulls))).toStrictEqual({ providers: { c: { driver: "codex", env: {} } } })
  })

  it("finds a relative command from the config file, and ~ from the home folder", async () => {
    const data = scratchFolder()
    const codex = (command: string) => ({ driver: "codex", command })
    const config = loading(JSON.stringify({ providers: { a: codex("bin/codex"), b: codex("~/codex") } }), data)
    expect(await Effect.runPromise(config)).toEqual({
      providers: { a: codex(join(data, "bin", "codex")), b: codex(join(homedir(), "codex")) },
    })
  })

  it.each<[string | Uint8Array, string]>([
    ['{\r\n  "providers": {},\r\n}', 'line 2, column 18: JSON allows no comma before "}"'],
    ['{\n  // mine\n  "providers": {}\n}', "line 2, column 3: JSON has no comments"],
    ['{\n  "compaction": {"auto": True}\n}', "line 2, column 26: Expected a value"],
    ["{'providers': {}}", "line 1, column 2: Expected a name in double quotes"],
    ['{"providers": {}\n "server": {}}', 'line 2, column 2: Expected "," or "}"'],
    ['{"providers": {', "line 1, column 16: Expected a name in double quotes, but the file ends"],
    ['{"a": "C:\\Users"}', "line 1, column 10: Unknown escape"],
    ['{"server": {}, "server": {}}', 'line 1, column 16: "server" is given twice'],
    [" \n", "The file is empty"],
    [Buffer.from('{"zoë": 1}', "latin1"), "Save it as UTF-8"],
    ["[]", "expected an object, got an array"],
    ['{"provider": {}}', 'Unknown field "provider". Did you mean "providers"?'],
    ['{"providers": {"c": {"driver": "codex", "comand": "x"}}}', '"providers.c.comand". Did you mean "command"?'],
    ['{"providers": {"c": {"driver": "claude"}}}', 'got "claude". Did you mean "claude-agent"?'],
    ['{"providers": {"c": {}}}', 'Missing "providers.c.driver": expected one of "codex", "claude-agent"'],
    ['{"providers": {"c": {"driver": "codex", "env": {"N": 1}}}}', '"providers.c.env.N": expected a string, got 1'],
    ['{"providers": {"echo": {"driver": "codex"}}}', '"providers.echo" is built in'],
    ['{"compaction": {"auto": "yes"}}', '"compaction.auto": expected true or false, got "yes"'],
    ['{"server": {"allowedHosts": ["a.example:80"]}}', '"server.allowedHosts[0]": expected a host name'],
    ['{"server": {"allowedOrigins": ["*"]}}', '"server.allowedOrigins[0]": expected an origin'],
  ])("refuses %j", async (content, complaint) => {
    const { message } = await Effect.runPromise(Effect.flip(loading(content)))
    expect(message).toContain("config.json")
    expect(message).toContain(complaint)
  })
})

describe("parseJson", () => {
  it("agrees with JSON.parse on what is JSON, after any one edit", () => {
    const edit = FastCheck.constantFrom("", ...'{}[]",:\\ \n\t0.-eu')
    FastCheck.assert(
      FastCheck.property(
        FastCheck.json({ maxDepth: 4 }),
        FastCheck.nat(),
        FastCheck.nat(1),
        edit,
        (json, place, cut, added) => {
          const at = place % json.length
          const edited = json.slice(0, at) + added + json.slice(at + cut)
          const ours = parseJson(edited)
          FastCheck.pre(Either.isRight(ours) || !ours.left.message.includes("given twice"))
          expect(ours._tag).toBe(Either.try(() => JSON.parse(edited))._tag)
        },
      ),
      { numRuns: 2000 },
    )
  })
})

describe("a bad entry for a model API", () => {
  const refusalOf = (entry: object) =>
    Effect.runPromise(Effect.flip(loading(JSON.stringify({ providers: { p: { driver: "anthropic", ...entry } } }))))

  it.each([
    [{ transport: "vertex", region: "global" }, 'Missing "providers.p.projectId"'],
    [{ transport: "bedrok" }, 'Did you mean "bedrock"?'],
    [{ transport: "bedrock", region: "us-east-1", apiKeyEnv: "KEY" }, 'Unknown field "providers.p.apiKeyEnv"'],
    [{ transport: null, models: { m: { limit: { context: 0 } } } }, 'Invalid "providers.p.models.m.limit.context"'],
    [{ driver: "antropic" }, 'Did you mean "anthropic"?'],
  ])("is judged as the transport that it names: %j", async (entry, expected) => {
    expect((await refusalOf(entry)).message).toContain(expected)
  })

  it.each([
    { apiKeyEnv: "sk-hunter2" },
    { apiKeyEnv: "gsk_hunter2MadeUp123456789" },
    { baseUrl: "http://me:hunter2@127.0.0.1/v1" },
  ])("never repeats a secret: %j", async (entry) => {
    const { message } = await refusalOf(entry)
    expect(message).toContain(`providers.p.${Object.keys(entry)[0]}`)
    expect(message).not.toContain("hunter2")
  })
})
