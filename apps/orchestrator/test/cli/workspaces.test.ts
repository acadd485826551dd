import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { installation, scratchFolder } from "./binary.ts"
import { prepare, typing } from "./inProcess.ts"

const changedLines = ({ out }: { readonly out: string }) => out.match(/^[+-]\w+/gm)

it.scopedLive("diffs a thread, a run, and two runs of different forks", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    for (const line of ["send t one", "send t two", "fork t 1 --id f --isolated", "send f three"]) yield* run(line)

    expect(readFileSync(join(folder, "notes.txt"), "utf8")).toBe("two")
    expect(changedLines(yield* run("diff t"))).toEqual(["+two"])
    expect(changedLines(yield* run("diff t 2"))).toEqual(["-one", "+two"])
    expect(changedLines(yield* run("diff t 2 1"))).toEqual(["-two", "+one"])
    expect(changedLines(yield* run("diff t 2 f:1"))).toEqual(["-two", "+three"])
    expect(changedLines(yield* run("diff f:1 t:2"))).toEqual(["-three", "+two"])
    expect((yield* run("diff f --stat")).out).toBe("edit notes.txt  +1 -1\n1 file +1 -1\n")
    expect(yield* run("diff t 1 1")).toEqual({ code: 0, out: "", err: "No file differs.\n" })
    expect((yield* run("diff t:1 1 2")).code).toBe(2)
  }),
)

it.scopedLive("gives a pipe the exact patch, and a terminal no escapes", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    const text = "a\r\n\x1b[2Jb \n\n"
    yield* run(["send", "t", text])
    const cwd = scratchFolder()
    execFileSync("git", ["apply", "--whitespace=nowarn"], {
      cwd,
      input: (yield* run("diff t")).out,
      env: { PATH: process.env.PATH },
    })

    expect(readFileSync(join(cwd, "notes.txt"), "utf8")).toBe(text)
    expect((yield* run("diff t", null, { device: "screen" })).out).toContain("+␛[2Jb")
  }),
)

it.scopedLive("fails on a patch that was cut, and says so", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    writeFileSync(join(folder, "notes.txt"), `${"x".repeat(1023)}\n`.repeat(5000))
    yield* run("send t short")

    expect(yield* run("diff t")).toEqual({
      code: 1,
      out: expect.stringContaining("was cut"),
      err: expect.stringContaining("leaves out 1 of 1 files"),
    })
    expect((yield* run("diff t --json")).code).toBe(1)
    expect((yield* run("diff t --stat")).code).toBe(0)
  }),
)

it.scopedLive("suggests a way to take a fork's work that applies it in any folder", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    yield* run("fan t work --with puppet")
    const [, apply] = /heddle diff THREAD \| (.*)/.exec((yield* run("diff --help")).out) ?? []
    const input = (yield* run("diff t-1")).out
    const top = scratchFolder()
    const env = { PATH: process.env.PATH }
    execFileSync("git", ["init", "--quiet"], { cwd: top, env })
    mkdirSync(join(top, "sub folder"))

    for (const cwd of [join(top, "sub folder"), top, scratchFolder()]) {
      execFileSync("sh", ["-c", apply ?? "false"], { cwd, input, env, stdio: "pipe" })
      expect(readFileSync(join(cwd, "notes.txt"), "utf8")).toBe("work")
    }
  }),
)

it.scopedLive("names the folder that a delete has kept and how to discard it, or discards it at once", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    for (const id of ["f", "g"]) yield* Effect.zipRight(run(`fork t --id ${id} --isolated`), run(`send ${id} work`))

    expect((yield* run("delete f --yes")).out).toMatch(
      /Kept \S+(\w{24}): It has uncommitted work of its runs.*"notes\.txt"\.\n {2}To discard it: heddle gc --discard \1\n/,
    )
    for (const line of ["delete g --yes --discard", "delete t --yes"])
      expect((yield* run(line)).out).not.toContain("Kept")
  }),
)

it.scopedLive("deletes only when told so clearly", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    const codes = (...runs: ReadonlyArray<ReturnType<typeof run>>) =>
      Effect.map(Effect.all(runs), (ends) => ends.map(({ code }) => code))
    yield* run("fork t --id t-1")

    expect(yield* codes(run("delete t"), run("delete t", typing("")), run("delete t", typing()))).toEqual([2, 1, 1])
    expect(yield* codes(run("delete t", typing("y")), run("delete t --yes"))).toEqual([0, 2])
    expect((yield* run("list")).out.match(/^\S+/gm)).toEqual(["ID", "t-1"])
    expect(yield* codes(run("delete t-1 --yes"), run("show t-1"))).toEqual([0, 1])
  }),
)

it.scopedLive("still shows, draws and names the runs that a fork inherited from deleted threads", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    const lines = ["send t one", "send t two", "fork t --id m", "send t secret", "send m three", "fork m --id t-1"]
    for (const line of [...lines, "send t-1 four", "delete t --yes", "delete m --yes"]) {
      expect(yield* run(line)).toMatchObject({ code: 0 })
    }

    expect((yield* run("show t-1")).out).toMatch(/t:1\n {2}> one.*m:1\n {2}> three.*t-1:1\n {2}> four/s)
    expect((yield* run("tree t-1")).out.split("\n")).toEqual([
      "● t:0  (start)",
      "● t:1  one (inherited)",
      "● t:2  two (inherited)",
      "● m:1  three (inherited)",
      "● t-1:1  four  ← t-1",
      "",
    ])
    expect(changedLines(yield* run("diff t-1 t:2"))).toEqual(["-one", "+two"])
    expect(yield* run("fork t-1 m:1 --id g")).toMatchObject({ code: 0, err: "Forked t-1 at m:1.\n" })
    expect((yield* run("rollback t-1 t:1 --keep-files")).out).toContain("Moved t-1 from t-1:1 to t:1.")
    expect((yield* run("tree t-1")).out).toMatch(
      /t:1 .*← t-1.*t:2 {2}two.*m:1 {2}three.*t-1:1 {2}four \(rolled back\)/s,
    )
    expect((yield* run("rollback t-1 m:1 --keep-files")).code).toBe(0)
    expect((yield* run("rollback t-1 t:3 --keep-files")).code).toBe(1)
  }),
)

it("frees a deleted fork's folder at once, and one that holds a person's file only when told to", async () => {
  const { ok, data } = installation()
  mkdirSync(data)
  writeFileSync(join(data, "config.json"), '{"providers": {}}')
  const source = scratchFolder()
  writeFileSync(join(source, "a.txt"), "a")
  await ok("new", "--id", "t", "--provider", "echo", "--folder", source)
  await ok("send", "t", "hello")
  const { forks } = JSON.parse(await ok("fan", "t", "hi", "--with", "echo,echo", "--json"))
  const [clean, edited] = forks.map(({ worktreePath }: { worktreePath: string }) => worktreePath)
  writeFileSync(join(edited, "mine.txt"), "mine")
  for (const id of ["t-1", "t-2"]) await ok("delete", id, "--yes")

  expect(existsSync(clean)).toBe(false)
  expect(await ok("gc")).toContain(`Kept ${edited}: `)
  expect(await ok("gc", "--discard", edited, "--dry-run")).toMatch(/^Would free:.*1 folder/s)
  expect(existsSync(join(edited, "mine.txt"))).toBe(true)
  await ok("gc", "--discard", edited)
  expect(existsSync(edited)).toBe(false)
})
