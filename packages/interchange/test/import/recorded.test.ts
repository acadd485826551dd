import { cpSync, readFileSync, symlinkSync } from "node:fs"
import { join, relative } from "node:path"
import * as FastCheck from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { discover, FIXTURES, fileOf, filesUnder, read, scratch } from "./reading.ts"

const OPENING = ["!think first", "!parallel", "!delegate !shell echo inner", "two"]

const agents = [
  { name: "claude", variable: "CLAUDE_CONFIG_DIR", shell: "Bash", delegate: "Agent", requests: 11 },
  { name: "codex", variable: "CODEX_HOME", shell: "shell", delegate: "spawnAgent", requests: 12 },
  { name: "codex-legacy", variable: "CODEX_HOME", shell: "shell", delegate: "spawn_agent", requests: 11 },
]

describe.each(agents)("the files that $name wrote", ({ name, variable, shell, delegate, requests }) => {
  const home = join(FIXTURES, name)
  const sessions = async () => {
    const found = await discover({ [variable]: home })
    const all = await Promise.all(found.map(async (file) => ({ file, ...(await read(file.path)) })))
    expect(all).toHaveLength(2)
    return all.sort((a, b) => b.prompts.length - a.prompts.length)
  }

  it("are listed with the facts that reading them gives, without subagents or files that a rewind replaced", async () => {
    for (const { file, session } of await sessions()) {
      const { type: _, startedAt: __, ...facts } = session
      expect(file).toMatchObject({ ...facts, title: "!think first", cwd: "/scratch/workspace" })
    }
  })

  it("give the conversation as it stands, with a cursor at every run", async () => {
    const [source, fork] = await sessions()
    expect(source).toMatchObject({ prompts: [...OPENING, "[compaction]", "three"], problems: [] })
    expect(fork).toMatchObject({ prompts: [...OPENING, "forked"], problems: [] })
    for (const { ends, session } of [source, fork]) {
      for (const end of ends)
        expect(end).toMatchObject({ outcome: "completed", cursor: { nativeId: session.nativeId } })
    }
  })

  it("give items as the driver does", async () => {
    const [{ items }] = await sessions()
    const { key } = items[6]
    expect(key).toBeDefined()
    expect(items.slice(0, 9)).toMatchObject([
      { body: { type: "reasoning", text: "first" } },
      { body: { type: "assistant_message", text: "re: !think first" } },
      { body: { name: shell, exitCode: 0, output: expect.stringContaining("left") }, status: "completed" },
      { body: { name: shell, exitCode: 3 }, status: "failed" },
      { body: { changes: [{ path: "notes.txt", kind: "added", diff: expect.stringContaining("+noted") }] } },
      { body: { text: "finished" } },
      { body: { name: delegate } },
      { body: { name: shell, output: expect.stringContaining("inner") }, parentKey: key },
      { body: { text: "done" }, parentKey: key },
    ])
    expect(items.slice(-3).map(({ body }) => body)).toMatchObject([
      { text: "re: two" },
      { type: "compaction", trigger: "manual", summary: expect.stringMatching(/^SUMMARY-OF .* END-SUMMARY$/) },
      { text: "re: three" },
    ])
  })

  it("count each request once, and a fork's copies not at all", async () => {
    const [source, fork] = await sessions()
    expect(source.usage).toMatchObject(Array(requests).fill({ output: 5, cacheRead: 20 }))
    expect(fork.usage).toHaveLength(1)
  })

  it("read the same with a BOM, CRLF, blank lines, unknown records and no final newline", async () => {
    const originals = await sessions()
    const copy = scratch()
    const filler = FastCheck.constantFrom(
      "",
      " \t",
      '{"type":"new","uuid":"u"}',
      '{"type":"event_msg","payload":{"type":"new"}}',
    )
    const form = FastCheck.record({
      bom: FastCheck.constantFrom("", "\uFEFF"),
      newline: FastCheck.constantFrom("\n", "\r\n"),
      ended: FastCheck.boolean(),
      added: FastCheck.array(FastCheck.tuple(FastCheck.nat(), filler)),
    })
    const property = FastCheck.asyncProperty(form, async ({ bom, newline, ended, added }) => {
      for (const file of filesUnder(home)) {
        const lines = readFileSync(join(home, file), "utf8").trimEnd().split("\n")
        for (const [at, text] of added) lines.splice(at % (lines.length + 1), 0, text)
        fileOf(bom + lines.join(newline) + (ended ? newline : ""), join(copy, file))
      }
      for (const { file, parts } of originals) {
        expect((await read(join(copy, relative(home, file.path)))).parts).toEqual(parts)
      }
    })
    await FastCheck.assert(property, { numRuns: 10 })
  })
})

it("looks in the usual folders and in each instance's, and lists a folder reached twice once", async () => {
  const HOME = scratch()
  cpSync(join(FIXTURES, "claude"), join(HOME, ".claude"), { recursive: true })
  cpSync(join(FIXTURES, "codex/sessions"), join(HOME, ".codex/archived_sessions"), { recursive: true })
  symlinkSync(join(HOME, ".claude"), join(HOME, "link"))
  const instance = { HOME, CLAUDE_CONFIG_DIR: join(HOME, "link"), CODEX_HOME: join(FIXTURES, "codex-legacy") }
  const formats = async (...environments) => (await discover(...environments)).map(({ format }) => format).sort()
  expect(await formats({ HOME })).toEqual(["claude", "claude", "codex", "codex"])
  expect(await formats({ HOME }, instance)).toEqual(["claude", "claude", "codex", "codex", "codex", "codex"])
  expect(await formats({ HOME: scratch() }, {})).toEqual([])
})
