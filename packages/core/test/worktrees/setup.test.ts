import { execFileSync } from "node:child_process"
import { readFile, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import type { ThreadProjection } from "@heddle/contracts"
import { echoProvider } from "@heddle/providers/echo"
import * as Effect from "effect/Effect"
import { vi } from "vitest"
import { linesOf } from "../engine/world.ts"
import { startProject } from "./project.ts"

const INSTALL = "mkdir -p node_modules; echo run >> node_modules/count; echo made > made.txt; echo installed"

const setupsOf = ({ turnItems }: ThreadProjection) =>
  turnItems.flatMap((item) => (item.type === "notice" && item.code === "setup" ? [[item.status, item.text]] : []))

/** A setup that never ends. `released` settles only once the process that it started in the background has died. */
const hanging = (home: string) => {
  const [held, started] = [join(home, "held"), join(home, "started")]
  execFileSync("mkfifo", [held, started])
  const released = readFile(held)
  return {
    setup: `exec 3>${held}; echo part > part.txt; sleep 1000 & echo >${started}; wait`,
    started: Effect.promise(() => readFile(started)),
    released: Effect.promise(() => released),
  }
}

describe("a setup", () => {
  it.scoped("is inherited, and runs once in each isolated folder and in no other", () =>
    Effect.gen(function* () {
      const { heddle, main, isolate, edit } = yield* startProject()
      yield* heddle.dispatch({ type: "thread.update", threadId: "main", setup: INSTALL })
      expect(setupsOf(yield* edit(main, {}))).toEqual([])

      const fork = yield* isolate("fork")
      yield* edit(fork, {})
      yield* heddle.restart
      yield* edit(yield* fork.fork(), {})
      expect(setupsOf(yield* edit(fork, {}))).toEqual([["completed", `$ ${INSTALL}\ninstalled\n`]])
      expect(fork.read("node_modules/count")).toBe("run\n")

      yield* heddle.dispatch({ type: "thread.update", threadId: "main", clear: ["setup"] })
      const plain = yield* edit(yield* isolate("plain"), {})
      expect([plain.thread.setup, setupsOf(plain)]).toEqual([null, []])
    }),
  )

  it.scoped("makes files that are in no checkpoint, diff or merge, and that a rollback leaves", () =>
    Effect.gen(function* () {
      const lock = (first: string, last: string) => `${first}\n1\n2\n3\n${last}\n`
      const { heddle, main, isolate, edit, merge } = yield* startProject({ lock: lock("old", "old") })
      const setup = `${INSTALL}; echo stub > stub.txt; rm a.txt; printf '${lock("setup", "old")}' > lock`
      const fork = yield* isolate("fork", { setup })
      fork.write({ "hand.txt": "before the setup" })

      const { checkpoints } = yield* edit(fork, { lock: lock("setup", "agent"), "stub.txt": "agent" })
      expect(checkpoints.at(-1)?.files.map(({ path }) => path)).toEqual(["lock", "stub.txt"])
      expect((yield* heddle.api["thread.diff"]({ threadId: "fork" })).patch).not.toMatch(/made|[+]setup|a\.txt/)

      yield* edit(yield* isolate("other"), { "other.txt": "1" })
      const across = yield* heddle.api["thread.diff"]({ threadId: "fork", from: "other:checkpoint:1" })
      expect(across.files.map(({ path }) => path)).toEqual(["hand.txt", "lock", "other.txt", "stub.txt"])

      yield* merge("fork")
      expect(main.git("status --short")).toBe(" M lock\n?? hand.txt\n?? stub.txt")
      expect([main.read("lock"), main.read("stub.txt")]).toEqual([lock("old", "agent"), "agent"])

      yield* fork.rollback({ toRun: 0 })
      expect(["made.txt", "stub.txt", "lock"].map(fork.read)).toEqual(["made\n", "stub\n", lock("setup", "old")])
    }),
  )

  it.scoped("that fails fails the run with its output, and runs again", () =>
    Effect.gen(function* () {
      const { main, isolate, edit, merge } = yield* startProject()
      const fork = yield* isolate("fork", { setup: "echo half > half.txt; cat ready.txt || exit 3" })
      const { status, error } = yield* fork.send("go")
      expect([status, error?._tag]).toEqual(["failed", "SetupFailed"])
      expect(error?.message).toMatch(/exited with code 3.*ready\.txt/s)

      fork.write({ "ready.txt": "by hand" })
      expect(setupsOf(yield* edit(fork, {})).map(([outcome]) => outcome)).toEqual(["failed", "completed"])
      yield* merge("fork")
      expect(main.git("status --short")).toBe("?? ready.txt")
    }),
  )

  it.scoped("is ended with all that it started at its time limit", () =>
    Effect.gen(function* () {
      const { heddle, home, isolate } = yield* startProject()
      const { setup, started, released } = hanging(home)
      const fork = yield* isolate("fork", { setup, setupTimeoutMs: 3_600_000 })
      yield* Effect.zipRight(fork.post("go"), started)
      // Longer than a provider may be silent.
      yield* heddle.advance(3_600_000)

      expect((yield* fork.idle).runs.at(-1)?.error?.message).toContain("time limit, setupTimeoutMs, of 1h")
      yield* released
    }),
  )

  it.scoped("is ended by an interrupt, and what it left is not merged", () =>
    Effect.gen(function* () {
      const { heddle, home, main, isolate, edit, merge } = yield* startProject()
      const { setup, started, released } = hanging(home)
      const fork = yield* isolate("fork", { setup })
      yield* Effect.all([fork.post("go"), started, fork.interrupt, released])
      const ended = yield* fork.idle
      expect([ended.runs.at(-1)?.status, setupsOf(ended)[0]?.[0]]).toEqual(["interrupted", "interrupted"])

      yield* heddle.dispatch({ type: "thread.update", threadId: "fork", setup: INSTALL })
      yield* edit(fork, { "b.txt": "agent" })
      yield* merge("fork")
      expect([fork.read("made.txt"), main.git("status --short")]).toEqual(["made\n", "?? b.txt"])
    }),
  )

  it.scoped("runs once for two threads that start in its folder together", () =>
    Effect.gen(function* () {
      const { home, isolate } = yield* startProject()
      const gate = join(home, "gate")
      execFileSync("mkfifo", [gate])
      const fork = yield* isolate("fork", { setup: `cat ${gate}; ${INSTALL}`, modelSelection: { instanceId: "echo" } })
      const both = [fork, yield* fork.fork()]
      yield* Effect.forEach(both, (thread) => thread.post("go"))
      yield* Effect.promise(() => writeFile(gate, ""))

      const ended = yield* Effect.forEach(both, (thread) => thread.idle)
      expect(ended.map(({ runs }) => runs.at(-1)?.status)).toEqual(["completed", "completed"])
      expect([ended.flatMap(setupsOf).length, fork.read("node_modules/count")]).toEqual([1, "run\n"])
    }),
  )

  it.scoped("shows no secret, does not get Heddle's token, and keeps only the end of a long output", () =>
    Effect.gen(function* () {
      const key = "sk-made-up-0123456789"
      const others = [{ ...echoProvider, instanceId: "keyed", secrets: () => [key] }]
      const { heddle, isolate } = yield* startProject({}, { others })
      vi.stubEnv("HEDDLE_TOKEN", "made-up-token").stubEnv("SOME_VALUE", key)
      const fork = yield* isolate("fork", { setup: 'seq 200000; echo "$SOME_VALUE[$HEDDLE_TOKEN]"; false' })

      expect((yield* fork.send("go")).error?.message).toMatch(/200000\n\[secret]\[]$/)
      const ended = yield* fork.get
      expect(linesOf(ended)).toEqual(["fork", "go", "notice: setup", "error: SetupFailed"])
      expect(setupsOf(ended)[0]?.[1]?.length).toBeLessThan(33_000)
      expect(yield* heddle.log).not.toContain("made-up")
    }),
  )
})
