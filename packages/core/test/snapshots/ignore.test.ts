import * as FastCheck from "effect/FastCheck"
import { expect, it } from "vitest"
import { makeWorld, write } from "./world.ts"

const names = ["a", "b", "ab", "a.b", "B1", "a b", "a ", "#a", "!a", "[a]", "*", "-", "]", "\\", "é"]
const tree = Object.fromEntries(
  ["", "d/", "d/ad/", "d/ad/d/", "bd/"].flatMap((folder) => names.map((name) => [folder + name, ""])),
)

const atoms = [
  ...["a", "b", "d", "ad", ".", "é", " ", "#", "!", "*", "*", "*", "?", "??", "\\*", "\\ ", "\\#", "\\!", "\\\\"],
  ...["[ab]", "[!a]", "[^a-c]", "[b-a]", "[]a]", "[a-]", "[\\]]", "[[:upper:]]", "[[:punct:]a]", "[[:no:]]", "[a"],
]
const segment = FastCheck.oneof(
  FastCheck.constantFrom("**", "*", "d", "ad"),
  FastCheck.array(FastCheck.constantFrom(...atoms), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(""))
    // Git's own reading of `a**` differs between its versions.
    .filter((text) => !text.includes("**")),
)
const line = FastCheck.tuple(
  FastCheck.constantFrom("", "", "!", "/", "!/"),
  FastCheck.array(segment, { minLength: 1, maxLength: 3 }).map((segments) => segments.join("/")),
  FastCheck.constantFrom("", "", "", "/", "  ", "\r", "\\"),
).map((parts) => parts.join(""))
const ignoreFile = FastCheck.array(line, { minLength: 2, maxLength: 8 }).map((lines) => lines.join("\n"))

it("ignores exactly what git ignores", async () => {
  const world = makeWorld(tree)
  world.git("init")
  const agrees = FastCheck.asyncProperty(ignoreFile, ignoreFile, ignoreFile, async (top, inner, exclude) => {
    write(world.folder, { ".gitignore": top, "d/.gitignore": inner, ".git/info/exclude": exclude })
    const expected = world.git("ls-files -z --others --exclude-standard").split("\0").slice(0, -1)
    expect(await world.captured()).toEqual(expected)
  })
  await FastCheck.assert(agrees, { seed: 1, numRuns: 100 })
})

it("is not stalled by a pattern with many stars", async () => {
  const deep = `${"a/".repeat(40)}${"a".repeat(200)}`
  const world = makeWorld({ ".gitignore": `${"*a".repeat(30)}*b\n${"**/a/".repeat(20)}b`, [deep]: "" })
  expect(await world.captured()).toEqual([".gitignore", deep])
})
