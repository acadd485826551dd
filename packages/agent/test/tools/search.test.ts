import { expect, it } from "vitest"
import { type Files, workspace } from "./workspace.ts"

const searchIn = (files: Files) => {
  const space = workspace(files)
  return { ...space, search: async (input = {}) => (await space.call("search", input)).output.split("\n") }
}

it("finds lines, with their file and number", async () => {
  const { search } = searchIn({ "b.ts": "one\r\nTwo\r\n", "src/a.ts": "two\n", "a.png": Buffer.from("\0two") })
  expect(await search({ pattern: "two$" })).toEqual(["src/a.ts:1:two"])
  expect(await search({ pattern: "(?i)two$" })).toEqual(["b.ts:2:Two", "src/a.ts:1:two"])
  expect(await search({ pattern: "o", path: "src/a.ts" })).toEqual(["src/a.ts:1:two"])
  expect(await search({ pattern: "three" })).toEqual(["No matches."])
})

it("lists files by glob", async () => {
  const { search } = searchIn({ ".a.ts": "", "b.js": "", "src/c.ts": "", "src/deep/d.css": "" })
  expect(await search({ pattern: "", glob: null })).toEqual([".a.ts", "b.js", "src/c.ts", "src/deep/d.css"])
  expect(await search({ glob: "*.ts" })).toEqual([".a.ts", "src/c.ts"])
  expect(await search({ glob: "src/**/*.{ts,css}" })).toEqual(["src/c.ts", "src/deep/d.css"])
  expect(await search({ glob: "deep/*", path: "src" })).toEqual(["src/deep/d.css"])
})

it("skips what git ignores, unless the path names it", async () => {
  const { search } = searchIn({
    "../.git/HEAD": "",
    "../.gitignore": "*.tmp\n",
    ".gitignore": "dist/\n*.log\n",
    "src/.gitignore": "!keep.log\n/local\n",
    ...Object.fromEntries(
      [
        "...",
        "a.tmp",
        "a.log",
        "dist/a",
        "src/keep.log",
        "src/local",
        "src/x/local",
        "lib/.git/config",
        "lib/own.log",
      ].map((name) => [name, "hit"]),
    ),
  })
  const names = async (path: string) => (await search({ pattern: "hit", path })).map((line) => line.split(":")[0])
  expect(await names(".")).toEqual(["...", "lib/own.log", "src/keep.log", "src/x/local"])
  expect(await names("dist")).toEqual(["dist/a"])
})

it("searches a folder that a nearer .gitignore brings back", async () => {
  const { search } = searchIn({
    ".gitignore": "build/\n",
    "src/.gitignore": "!build/\n",
    "src/build/a": "hit",
    "build/a": "hit",
  })
  expect(await search({ pattern: "hit" })).toEqual(["src/build/a:1:hit"])
  expect(await search({ pattern: "hit", path: "src" })).toEqual(["src/build/a:1:hit"])
})

it("searches a workspace that the repository around it ignores", async () => {
  const { search } = searchIn({ "../.git/HEAD": "", "../.gitignore": "*\n", a: "" })
  expect(await search()).toEqual(["a"])
})

it("follows no link and opens no pipe", async () => {
  const { search, link, fifo } = searchIn({ "../outside/a": "hit", b: "hit" })
  link("file", "../outside/a")
  link("folder", "../outside")
  fifo("pipe")
  fifo(".gitignore")
  expect(await search({ pattern: "hit" })).toEqual(["b:1:hit"])
})

it("shows the part of a long line that matched", async () => {
  const { search } = searchIn({ a: `${"x".repeat(50_000)}needle${"x".repeat(50_000)}` })
  expect(await search({ pattern: "needle" })).toEqual([`a:1:…${"x".repeat(100)}needle${"x".repeat(294)}…`])
})

it("says when it stopped early", async () => {
  const { search } = searchIn({ all: "hit\n".repeat(2_000), more: "hit" })
  expect((await search({ pattern: "hit", path: "all" })).at(-1)).toBe("all:2000:hit")
  expect((await search({ pattern: "hit" })).slice(1_999)).toEqual([
    "all:2000:hit",
    "[Stopped after 2000 results. Narrow the search.]",
  ])
})

it.each([{ pattern: "^(a+)+$" }, { glob: `${"*a".repeat(30)}*b` }])(
  "cuts off endless backtracking: %j",
  async (input) => {
    const { call } = searchIn({ ["a".repeat(200)]: `${"a".repeat(200)}!` })
    expect(await call("search", input)).toEqual({ status: "failed", output: expect.stringContaining("takes too long") })
  },
)

it("explains an invalid pattern", async () => {
  const { call } = searchIn({})
  expect(await call("search", { pattern: "f(" })).toEqual({
    status: "failed",
    output: expect.stringMatching(/Unterminated group.*backslash/),
  })
})
