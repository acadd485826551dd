import { chownSync } from "node:fs"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { systemPrompt } from "../../src/tools/system.ts"
import { workspace } from "./workspace.ts"

const promptOf = (cwd: string, settings: Partial<Parameters<typeof systemPrompt>[0]> = {}): Promise<string> =>
  Effect.runPromise(systemPrompt({ cwd, instructions: null, interactionMode: "default", ...settings }))

const skill = (description: string): string => `---\nname: any\ndescription: ${description}\nlicense: MIT\n---\nSteps`

it("is short, and does not change as the agent works", async () => {
  const { cwd, put } = workspace()
  const before = await promptOf(cwd)
  put("new.txt", "")
  expect(await promptOf(cwd)).toBe(before)
  expect(before).not.toContain("Plan mode")
  const planning = await promptOf(cwd, { interactionMode: "plan" })
  expect(planning).toContain("Plan mode")
  expect(planning.length / 4).toBeLessThan(700)
})

describe("AGENTS.md", () => {
  it("goes from the repository's root down, before the skills and the thread's instructions", async () => {
    const { path } = workspace({
      "../AGENTS.md": "ABOVE",
      ".git": "gitdir: elsewhere",
      "AGENTS.md": "ROOT",
      "a/AGENTS.md": "MIDDLE",
      "a/b/AGENTS.md": "OWN",
      "a/b/c/AGENTS.md": "BELOW",
      "a/b/.agents/skills/s/SKILL.md": skill("SKILLED"),
    })
    const prompt = await promptOf(path("a/b"), { instructions: "THREAD" })
    const marks = prompt.match(/ABOVE|ROOT|MIDDLE|OWN|BELOW|SKILLED|THREAD/g)
    expect(marks).toEqual(["ROOT", "MIDDLE", "OWN", "SKILLED", "THREAD"])
  })

  it("comes from the workspace alone outside a repository", async () => {
    const { cwd } = workspace({ "../.git/stray": "", "../AGENTS.md": "ABOVE", "AGENTS.md": "OWN" })
    expect((await promptOf(cwd)).match(/ABOVE|OWN/g)).toEqual(["OWN"])
  })

  it.runIf(process.getuid?.() === 0)("does not come from another user's repository above the workspace", async () => {
    const { cwd, path } = workspace({ "../.git/HEAD": "", "../AGENTS.md": "ABOVE", "AGENTS.md": "OWN" })
    chownSync(path("../.git"), 12345, 12345)
    expect((await promptOf(cwd)).match(/ABOVE|OWN/g)).toEqual(["OWN"])
  })

  it("is cut at the farthest file first, and says so", async () => {
    const { cwd } = workspace({ "../.git/HEAD": "", "../AGENTS.md": "é".repeat(100_000), "AGENTS.md": "OWN" })
    const prompt = await promptOf(cwd)
    expect(prompt).toContain(
      'é\n[The rest of this file was cut for length.]\n</file>\n\n<file path="AGENTS.md">\nOWN\n</file>',
    )
    expect(Buffer.byteLength(prompt)).toBeLessThan(27_000)
  })

  it("may link inside the repository, but not outside it or to a pipe", async () => {
    const { path, link, fifo } = workspace({ ".git/HEAD": "", "CLAUDE.md": "INSIDE", "../secret": "OUTSIDE" })
    link("AGENTS.md", "../secret")
    link("a/AGENTS.md", "../CLAUDE.md")
    fifo("a/b/AGENTS.md")
    expect((await promptOf(path("a/b"))).match(/INSIDE|OUTSIDE/g)).toEqual(["INSIDE"])
  })
})

describe("skills", () => {
  it("are listed once each, by name, with their descriptions", async () => {
    const { cwd } = workspace({
      ".agents/skills/quoted/SKILL.md": skill('"Use when: asked"'),
      ".claude/skills/quoted/SKILL.md": skill("Shadowed"),
      ".claude/skills/folded/SKILL.md": skill(">-\n  Two\n\n  lines").replaceAll("\n", "\r\n"),
      ".claude/skills/bare/SKILL.md": "description: not front matter",
      ".claude/skills/none/README.md": "",
    })
    expect(await promptOf(cwd)).toMatch(/\n\n- bare\n- folded: Two lines\n- quoted: Use when: asked$/)
  })

  it("are listed up to a bound, and the rest still load", async () => {
    const names = Array.from({ length: 45 }, (_, index) => `.agents/skills/s${100 + index}/SKILL.md`)
    const { cwd, call } = workspace(Object.fromEntries(names.map((name) => [name, skill("x".repeat(1_000))])))
    const prompt = await promptOf(cwd)
    expect(prompt).toContain("[5 more are not listed.")
    expect(prompt.length).toBeLessThan(13_000)
    expect((await call("skill", { name: "s144" })).status).toBe("completed")
  })

  it("load whole, with their folder", async () => {
    const { call } = workspace({ ".claude/skills/deploy/SKILL.md": skill("Ship") })
    const { output } = await call("skill", { name: "deploy" })
    expect(output).toBe(`[Paths in this skill start at .claude/skills/deploy.]\n${skill("Ship")}`)
    expect((await call("skill", { name: "deplyo" })).output).toContain('Did you mean "deploy"?')
  })

  it("are neither listed nor loaded from outside the workspace", async () => {
    const { cwd, call, link } = workspace({ "../skills/far/SKILL.md": skill("OUTSIDE") })
    link(".agents/skills/file/SKILL.md", "../../../../skills/far/SKILL.md")
    link(".agents/skills/folder", "../../../skills/far")
    link(".claude/skills", "../../skills")
    expect(await promptOf(cwd)).not.toContain("# Skills")
    for (const name of ["file", "folder", "far", "../../../skills/far"]) {
      expect((await call("skill", { name })).output).toContain("This workspace has none.")
    }
  })
})
