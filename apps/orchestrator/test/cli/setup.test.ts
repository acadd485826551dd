import { execFileSync } from "node:child_process"
import { readdirSync, writeFileSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { installation, scratchFolder } from "./binary.ts"
import { prepare } from "./inProcess.ts"

it("shows a setup's output as it comes, and after a kill ends it, runs it again and merges none of it", async () => {
  const { home, launch, ok } = installation()
  const [folder, held] = [scratchFolder(), join(home, "held")]
  execFileSync("mkfifo", [held])
  // This pipe reaches its end only when the process that the setup started has died.
  const released = readFile(held)
  const setup = `test -f part && exit; touch part; exec 3>${held}; sleep 1000 & echo half" "way; wait`
  await ok("new", "--id", "t", "--provider", "echo", "--folder", folder)
  const { thread } = JSON.parse(await ok("fork", "t", "--id", "f", "--isolated", "--setup", setup, "--json"))

  const first = launch("send", "f", "one")
  await first.saw("err", "half way\n")
  first.child.kill("SIGKILL")
  await first.finished
  await ok("list")
  await released

  writeFileSync(join(thread.worktreePath, "mine"), "by hand")
  await ok("send", "f", "two")
  expect(await ok("show", "f")).toMatch(/✗ setup .*\(interrupted\).*• setup \$ test -f part/s)
  await ok("merge", "f", "--files")
  expect(readdirSync(folder)).toEqual(["mine"])
})

it.scopedLive("gives a fan's forks the setup and the hand edits, and reports a setup that fails", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    yield* run("send t one")
    writeFileSync(join(folder, "hand"), "by hand")
    const fan = (setup: string) =>
      run(["fan", "t", "go", "--with", "puppet,puppet", "--setup", setup, "--check", "cat made"])

    expect((yield* fan("cp hand made")).out.match(/completed +passed +1 file/g)).toHaveLength(2)
    const failed = yield* fan("echo no network; exit 7")
    expect([failed.code, failed.out]).toEqual([1, expect.stringMatching(/exited with code 7.*\n {2}no network/)])
  }),
)

it.scopedLive("starts a thread in a copy, and forks before a run", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    const notesOf = (line: string) =>
      Effect.flatMap(run(`${line} --isolated --json`), ({ out }) =>
        Effect.promise(() => readFile(join(JSON.parse(out).thread.worktreePath, "notes.txt"), "utf8")),
      )
    for (const text of ["one", "two", "three"]) yield* run(`send t ${text}`)

    const lines = [`new --folder ${folder}`, "fork t 2 --before", "fork t --before"]
    expect(yield* Effect.forEach(lines, notesOf)).toEqual(["three", "one", "two"])
    for (const line of ["fork t 0 --before", "new --base main"]) expect((yield* run(line)).code).toBe(2)
    expect((yield* run(`new --isolated --folder ${folder} --base main`)).err).toContain('"main" names no commit')
  }),
)
