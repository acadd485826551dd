import { existsSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { forkIsolated, writeFiles } from "../engine/folder.ts"
import { aMomentLater, numbered, shellIn, startProject } from "./project.ts"

const withIgnored = {
  ".gitignore": ".env\ndata/\n",
  ".env": "secret",
  "data/a.csv": "rows",
  "data/b.csv": "more",
  code: numbered(),
}

describe("what a run moved in from where no snapshot reaches is a conflict to remove", () => {
  it.scoped.each([
    ["a.csv", ["mv data/a.csv ."]],
    [".env.bak", ["mv .env .env.bak; echo new > .env"]],
    ["code", ["mv data/a.csv code"]],
    ["a.csv", ["mv data/a.csv .; echo row >> a.csv"]],
    ["a.csv", ["mv data/a.csv .; sed -i s/rows/cells/ a.csv"]],
    ["c.csv", ["mv data/a.csv .", "mv a.csv c.csv; sed -i s/rows/cells/ c.csv"]],
    ["in/x", ['mv "$(cat data/outside)" in']],
    ["copy", ['mv() { cp -p "$@"; rm "$1"; }; mv "$(cat data/outside)/x" copy # as across file systems']],
    ["x", ["mv OUTSIDE/x .; sed -i s/down/up/ x"]],
    ["code", ["mv OUTSIDE/x code; sed -i s/down/up/ code"]],
    ["z", ["mv OUTSIDE/x y; mv y z; sed -i s/down/up/ z"]],
  ] as const)("%s after %j", ([path, commands]) =>
    Effect.gen(function* () {
      const outside = join(yield* scratchFolder, "downloads")
      writeFiles(outside, { x: "downloaded" })
      const { thread, heddle, run, files, conflicts } = yield* startProject({ ...withIgnored, "data/outside": outside })
      yield* Effect.forEach(commands, (command) => run(command.replace("OUTSIDE", outside)))
      const after = files()

      expect(yield* conflicts(0, [path])).toContain("only copy")
      yield* thread.rollback({ toRun: 0, force: true })
      const [saved] = (yield* heddle.api["files.saved"]({ threadId: thread.id })).saved
      yield* heddle.dispatch({ type: "files.restore", threadId: thread.id, savedId: saved.id })
      expect(files()[path]).toBe(after[path])
    }),
  )

  it.scoped("also in a run that a crash cut off", () =>
    Effect.gen(function* () {
      const { begin, call, crash, conflicts } = yield* startProject(withIgnored)
      yield* call(yield* begin, "ln data/a.csv . && rm data/a.csv; echo 101 >> code")
      yield* crash(() => {})
      yield* conflicts(0, ["a.csv"])
    }),
  )

  it.scoped.each([
    "mv code renamed; echo 101 >> renamed",
    "mkdir sub; git mv code sub/code; sed -i 1d sub/code",
    "cp -p data/a.csv .",
    "cp -p data/a.csv copy; mv code renamed",
    "sed 1d code > data/next; mv data/next code",
    "ln data/a.csv .",
    "echo 101 >> code; echo built > data/out; echo new > new",
  ])("and nothing else is: %s", (command) =>
    Effect.gen(function* () {
      const { run, preview } = yield* startProject(withIgnored)
      yield* run(command)
      expect((yield* preview(0)).conflicts).toEqual([])
    }),
  )
})

it.scoped.skipIf(process.getuid?.() === 0)("a file that a run made unreadable is named", () =>
  Effect.gen(function* () {
    const { run, preview } = yield* startProject({ code: "1" })
    yield* run("echo 2 > code; chmod 0 code")
    expect((yield* preview(0)).leftAlone).toEqual([{ kind: "unreadable", detail: "code" }])
  }),
)

describe("a person's later edit of a file that the run changed", () => {
  it.scoped("is merged by lines, over several runs, and back again", () =>
    Effect.gen(function* () {
      const { thread, run, sh, files } = yield* startProject({ code: numbered() })
      yield* run("sed -i 1s/.*/one/ code")
      sh("sed -i 100s/.*/between/ code")
      yield* run("sed -i 10s/.*/two/ code")
      sh("sed -i 50s/.*/after/ code; chmod 600 code")
      const all = files()

      yield* thread.rollback({ toRun: 0 })
      expect([files(), sh("stat -c %a code")]).toEqual([{ code: numbered({ 50: "after", 100: "between" }) }, "600"])
      yield* thread.rollback({ toRun: 2 })
      expect(files()).toEqual(all)
    }),
  )

  it.scoped("is a conflict where the lines overlap, and can be forced for just the paths that were shown", () =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh, files, conflicts } = yield* startProject({ a: numbered(), b: numbered() })
      yield* run("sed -i 1s/.*/agent/ a b")
      sh("sed -i 1s/.*/person/ a")
      yield* conflicts(0, ["a"])
      sh("sed -i 1s/.*/person/ b")

      const refusal = yield* heddle.refuses(
        thread.rollback({ toRun: 0, forcePaths: ["a"] }),
        "RollbackConflict",
        "force",
      )
      expect(refusal).toMatchObject({ paths: ["b"] })
      sh("sed -i 1s/.*/agent/ b")
      yield* thread.rollback({ toRun: 0, forcePaths: ["a"] })
      expect(files()).toEqual({ a: numbered(), b: numbered() })
      expect((yield* heddle.api["files.saved"]({ threadId: thread.id })).saved).toMatchObject([{ paths: ["a"] }])
    }),
  )

  it.scoped("stays if it is saved after the plan, and the receipt says so", () =>
    Effect.gen(function* () {
      const { thread, run, files } = yield* startProject(
        { a: "0", b: "0" },
        {
          tamper: (real) => ({
            apply: (folder, step) => {
              writeFiles(folder, { a: "saved late", c: "saved late" })
              return real.apply(folder, step)
            },
          }),
        },
      )
      yield* run("echo 1 | tee a b c")

      const { leftAlone } = yield* thread.rollback({ toRun: 0 })
      expect(files()).toEqual({ a: "saved late", b: "0", c: "saved late" })
      expect(leftAlone.toSorted((x, y) => x.detail.localeCompare(y.detail))).toEqual([
        { kind: "edited", detail: "a" },
        { kind: "edited", detail: "c" },
      ])
    }),
  )
})

describe("modes and empty folders", () => {
  const LIST = "find . -mindepth 1 -name .git -prune -o -printf '%m %y %p\\n' | sort -k3"
  const PRIVATE =
    "mkdir -p keys/old empty shared; echo k > keys/id; echo s > secret; echo x > tool; echo g > shared/g; chmod 700 keys; chmod 600 secret keys/id; chmod 750 tool; chmod 2775 shared; chmod 666 shared/g"

  it.scoped.each([
    "rm -r keys empty secret tool shared",
    "chmod 644 secret; chmod -R go+rX keys",
    "chmod 755 keys",
    "chmod -R a-w shared",
    "mkdir -p made/deep; echo 1 > empty/file; rmdir keys/old",
    "rm -r keys; echo file > keys; rm secret; mkdir secret",
  ])("come back after %s, and go again with an undo", (command) =>
    Effect.gen(function* () {
      const { thread, run, sh } = yield* startProject({ code: "1" }, { plain: true })
      const before = sh(`${PRIVATE}; ${LIST}`)
      yield* run(command)
      const after = sh(LIST)

      yield* thread.rollback({ toRun: 0 })
      expect(sh(LIST)).toBe(before)
      yield* thread.rollback({ toRun: 1 })
      expect(sh(`${LIST}; chmod -R u+w .`)).toBe(after)
    }),
  )

  it.scoped("are in an isolated fork, and come back with its merge", () =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh } = yield* startProject({ code: "1" })
      const before = sh(`${PRIVATE}; git add -A; git commit -qm private; ${LIST}`)
      yield* run("rm -r keys empty secret")
      const fork = yield* forkIsolated(heddle, thread, "fork", 0)
      expect(shellIn(fork.folder, LIST)).toBe(before)

      yield* run("mkdir -m 700 vault; echo t > token; chmod 600 token", fork)
      yield* heddle.dispatch({
        type: "thread.merge_back",
        sourceThreadId: "fork",
        targetThreadId: thread.id,
        files: true,
      })
      expect(sh("stat -c %a vault token")).toBe("700\n600")
    }),
  )

  it.scoped("that a run made stay if a person has put something there", () =>
    Effect.gen(function* () {
      const { thread, heddle, run, sh } = yield* startProject({ code: "1" })
      yield* run("mkdir -p a/b c; echo 1 > a/b/file")
      sh("mkdir a/mine")
      yield* thread.rollback({ toRun: 0 })
      expect(["a/mine", "a/b", "c"].map((path) => existsSync(join(heddle.folder, path)))).toEqual([true, false, false])
    }),
  )
})

describe("a rollback names what no snapshot holds", () => {
  it.scoped("if the run changed or removed it, and not otherwise", () =>
    Effect.gen(function* () {
      const files = {
        ...withIgnored,
        ".gitignore": ".env\ndata/\n*.log\n",
        "a.log": "",
        "b.log": "",
        big: "x".repeat(2000),
        huge: "x".repeat(2000),
      }
      const { thread, run, sh, preview } = yield* startProject(files, { limits: { maxFileBytes: 1000 } })
      yield* run("echo 2 >> .env; echo 2 >> data/a.csv; rm a.log huge; echo 2 >> big; git init -q nested")
      yield* aMomentLater
      sh("echo mine >> b.log")

      const left = [
        { kind: "repository", detail: "nested" },
        { kind: "ignored", detail: ".env" },
        { kind: "ignored", detail: "a.log" },
        { kind: "ignored", detail: "data/a.csv" },
        { kind: "too_large", detail: "big" },
        { kind: "too_large", detail: "huge" },
      ]
      expect((yield* preview(0)).leftAlone).toEqual(left)
      expect((yield* thread.rollback({ toRun: 0 })).leftAlone).toEqual(left)
    }),
  )

  it.scoped("also deep inside an ignored folder that is too large to look through after each run", () =>
    Effect.gen(function* () {
      const modules = Object.fromEntries(Array.from({ length: 1200 }, (_, at) => [`data/${at % 3}/${at}`, ""]))
      const { run, preview } = yield* startProject({ ".gitignore": "data/", ...modules })
      yield* run("echo patched > data/0/0")
      yield* aMomentLater
      yield* run("true")

      expect((yield* preview(1)).leftAlone).toEqual([])
      expect((yield* preview(0)).leftAlone).toEqual([{ kind: "ignored", detail: "data/0/0" }])
    }),
  )
})
