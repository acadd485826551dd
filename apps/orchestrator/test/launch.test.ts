import { isAscii } from "node:buffer"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { cachedDataVersionTag } from "node:v8"
import { expect, it } from "vitest"
import { compile } from "../src/launch/compile.ts"
import { installation, scratchFolder } from "./cli/binary.ts"

const program = () => {
  const folder = scratchFolder()
  const file = join(folder, "program.js")
  writeFileSync(file, "(function () { return 42 })")
  return { folder, file }
}

it("keeps the compiled code for the next start with that purpose", () => {
  const { file } = program()
  const first = compile(file, "serve")
  first.keep()
  const second = compile(file, "serve")

  expect([first.cached, second.cached, compile(file, "command").cached]).toEqual([false, true, false])
  expect(second.script.runInThisContext()()).toBe(42)
})

it("runs past a cache that V8 refuses, and replaces it", () => {
  const { folder, file } = program()
  compile(file, "serve").keep()
  // V8 would answer from its memory for a source that it has seen, and never look at the cache.
  writeFileSync(file, "(function () { return 43 + 1 })")
  writeFileSync(
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(".cache")),
    ),
    "not code",
  )
  const refused = compile(file, "serve")
  refused.keep()

  expect([refused.cached, refused.script.runInThisContext()()]).toEqual([false, 44])
  expect(readFileSync(join(folder, readdirSync(folder).at(-1)), "latin1")).not.toBe("not code")
})

it("takes no cache that is damaged inside, nor one of a program that was patched since", () => {
  const { file } = program()
  const cache = `${file}.serve-${cachedDataVersionTag()}.cache`
  compile(file, "serve").keep()
  const whole = readFileSync(cache)
  const middle = whole.length >> 1
  writeFileSync(cache, whole.with(middle, whole[middle] ^ 1))
  expect(compile(file, "serve").cached).toBe(false)

  writeFileSync(cache, whole)
  writeFileSync(file, "(function () { return 17 })")
  expect(compile(file, "serve").script.runInThisContext()()).toBe(17)
})

it("runs where the cache cannot be written, and leaves nothing behind", () => {
  const { folder, file } = program()
  const cache = `program.js.serve-${cachedDataVersionTag()}.cache`
  mkdirSync(join(folder, cache))
  const { script, keep } = compile(file, "serve")
  keep()

  expect(script.runInThisContext()()).toBe(42)
  expect(readdirSync(folder)).toEqual(["program.js", cache])
})

const dist = new URL("../../../dist/", import.meta.url)
const builtProgram = () => /chunks\/(program-\w+\.js)/.exec(readFileSync(new URL("heddle.js", dist), "utf8"))[1]

// One other character would make V8 hold the whole script at two bytes a character.
it("builds a program of ASCII alone", () => {
  expect(isAscii(readFileSync(new URL(`chunks/${builtProgram()}`, dist)))).toBe(true)
})

it("keeps a cache for each command, and none for a misspelt one", async () => {
  const { ok, launch } = installation()
  await ok("list")
  expect((await launch("lisst").finished).code).toBe(2)

  const caches = readdirSync(new URL("chunks", dist)).filter((name) => name.startsWith(builtProgram()))
  expect(caches.some((name) => name.includes(".list-"))).toBe(true)
  expect(caches.filter((name) => name.includes(".lisst-"))).toEqual([])
})
