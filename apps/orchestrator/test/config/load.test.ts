import { writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { mcpServersOf } from "@heddle/embed/config"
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

/** A variable is written `$[NAME]` here, since the linter takes its real form for a mistaken template. */
const loadingMcp = (mcpServers: object) => loading(JSON.stringify({ mcpServers }).replace(/\$\[(.*?)\]/g, "$${$1}"))

describe("loadConfig", () => {
  it.each<[string, string | Uint8Array]>([
    ["UTF-8", text],
    ["UTF-8 with a byte order mark and CRLF", `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["comments and trailing commas", `// Mine\n${text.replace(/(?<=[^,{[])\n/g, ", /* and */\n")}`],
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

  it("takes a $schema", async () => {
    expect(await Effect.runPromise(loading('{"$schema": "./schema.json"}'))).toEqual({ $schema: "./schema.json" })
  })

  it("reads ~ in every path", async () => {
    const data = scratchFolder()
    const given = (home: string, here: string) => ({
      trajectory: { dir: `${home}/runs` },
      providers: {
        a: { driver: "claude-agent", env: { CLAUDE_CONFIG_DIR: `${home}/.c`, PATH: `/bin:${home}/bin`, A: "~x a:~/" } },
        b: { driver: "codex", args: [`--log=${home}/log`, home], env: { CODEX_HOME: `${here}/codex` } },
      },
    })
    expect(await Effect.runPromise(loading(JSON.stringify(given("~", ".")), data))).toEqual(given(homedir(), data))
  })

  it("fills in the variables of an MCP server's args, and their defaults", async () => {
    const config = await Effect.runPromise(loadingMcp({ files: { command: "x", args: ["$[ROOT]", "$[DEPTH:-2]"] } }))
    expect(mcpServersOf(config, { ROOT: "/srv" })).toMatchObject([{ server: { args: ["/srv", "2"] } }])
  })

  it("takes a .mcp.json as it is", async () => {
    const mcpServers = {
      "github.com/made-up/files": {
        type: "stdio",
        command: "$[BIN]/files",
        args: ["~/notes", "--depth=$[DEPTH:-2]", "$[EMPTY:-]", "--key", "$[FILES_KEY]"],
        env: { CACHE: "~/.cache" },
        timeout: 60_000,
        autoApprove: [],
      },
      web: { type: "streamable-http", url: "$[BASE:-https://example.com]/mcp", env: {} },
      unset: { command: "x", args: ["$[ABSENT]"] },
      login: { url: "https://example.com", oauth: {} },
      odd: { url: "$[BIN]" },
    }
    const config = await Effect.runPromise(loadingMcp(mcpServers))
    const [files, web, ...unusable] = mcpServersOf(config, { BIN: "/opt", FILES_KEY: "made-up-key" })
    expect(files).toEqual({
      alias: "github.com/made-up/files",
      secrets: ["made-up-key"],
      server: {
        name: "github_com_made-up_files",
        transport: "stdio",
        command: "/opt/files",
        args: [`${homedir()}/notes`, "--depth=2", "", "--key", "made-up-key"],
        env: { CACHE: `${homedir()}/.cache` },
      },
    })
    expect(web.server).toEqual({ name: "web", transport: "http", url: "https://example.com/mcp", headers: {} })
    expect(unusable.map(({ problem }) => /ABSENT|oauth|BIN/.exec(problem)[0])).toEqual(["ABSENT", "oauth", "BIN"])
  })

  it.each<[string | Uint8Array, string]>([
    ['{\r\n  /* mine\r\n  "providers": {}\r\n}', 'line 2, column 3: This comment has no closing "*/"'],
    ['{"__proto__": {"server": {}}}', 'Unknown field "__proto__"'],
    ['{\n  "compaction": {"auto": True}\n}', "line 2, column 26: Expected a name or a string in double quotes"],
    ["{'providers': {}}", "line 1, column 2: Expected a name or a string in double quotes"],
    ['{"providers": {}\n "server": {}}', 'line 2, column 2: Expected ","'],
    ['{"providers": {', 'line 1, column 16: Expected "}"'],
    ['{"a": "C:\\Users"}', "line 1, column 7: Unknown escape"],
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
  it("reads all that JSON.parse reads, after any one edit", () => {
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
          const theirs = Either.try(() => JSON.parse(edited))
          if (Either.isLeft(theirs)) expect(Either.isLeft(ours) || /,\s*[}\]]/.test(edited)).toBe(true)
          else if (edited.includes("null")) expect(ours._tag).toBe("Right")
          else expect(JSON.stringify(Either.getOrThrow(ours))).toBe(JSON.stringify(theirs.right))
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
