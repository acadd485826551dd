import { execFileSync } from "node:child_process"
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { protectFilesIn } from "../../src/data/protect.ts"
import { WatchFile } from "../../src/workspace/authors/WatchFile.ts"
import { type Files, writeFiles } from "../engine/folder.ts"
import { gitAt, startAt } from "../workspaces/site.ts"

/** Uses the data folder for a private thread, a thread in the repository and an isolated fork. */
const use = (data: string, repository: string) =>
  Effect.gen(function* () {
    const heddle = yield* startAt(data)
    yield* heddle.create("private")
    yield* heddle.edit("private", { "script.sh": "" })
    yield* heddle.create("main", repository)
    yield* heddle.edit("main", {})
    yield* heddle.forkIsolated("main", "fork")
    // This is what a kill leaves of a run that reports its tool calls.
    new WatchFile(data, "main:run:2").append({ startedAt: 0 })
    return heddle
  })

const repositoryWith = (files: Files) =>
  Effect.map(scratchFolder, (repository) => {
    const git = gitAt(repository)
    git("init")
    git("commit --allow-empty -m first")
    writeFiles(repository, files)
    const untracked = () => git("ls-files --others --exclude-standard").split("\n").filter(Boolean)
    return { repository, git, untracked }
  })

describe("a data folder in a repository", () => {
  const cases: ReadonlyArray<{ where: string; data: string; own: Files }> = [
    { where: "that is new", data: "threads", own: {} },
    { where: "with a user's files", data: "a [b]", own: { "a [b]/config.json": "{}", "a [b]/snapshots/ui.snap": "" } },
    { where: "with a .gitignore", data: "a [b]", own: { "a [b]/.gitignore": "*.log", "a [b]/notes": "" } },
    { where: "that is its root", data: ".", own: { "config.json": "{}", "worktrees/notes": "" } },
  ]
  for (const { where, data, own } of cases) {
    it.scoped(`${where} shows git only the user's files, and outlasts git clean`, () =>
      Effect.gen(function* () {
        const { repository, git, untracked } = yield* repositoryWith(own)
        const heddle = yield* use(join(repository, data), repository)

        expect(untracked()).toEqual(Object.keys(own).sort())
        for (const [path, text] of Object.entries(own)) expect(readFileSync(join(repository, path), "utf8")).toBe(text)
        for (let round = 0; round < 2; round++) git("clean -fd")
        yield* heddle.edit("fork", { "new.txt": "" })
        yield* heddle.rollBack("private", 0)
        expect(untracked()).toEqual([])
      }),
    )
  }

  it.scoped("adds to a .gitignore whose own rules would let Heddle's files in", () =>
    Effect.gen(function* () {
      const { repository, untracked } = yield* repositoryWith({ ".gitignore": "!*.db" })
      yield* startAt(repository)

      expect(untracked()).toEqual([".gitignore"])
      expect(readFileSync(join(repository, ".gitignore"), "utf8")).toMatch(/^!\*\.db\n# Heddle/)
    }),
  )

  it.scoped("hides files that are recorded in a folder inside it", () =>
    Effect.gen(function* () {
      const { repository, untracked } = yield* repositoryWith({ "data/out/a.jsonl": "", "data/out/notes": "" })
      yield* protectFilesIn(join(repository, "data"), join(repository, "data/out"), ["*.jsonl"])

      expect(untracked()).toEqual(["data/out/notes"])
    }),
  )
})

it.scoped("what Heddle makes in a folder that others can read is its owner's alone, also if it was not before", () =>
  Effect.gen(function* () {
    const { repository } = yield* repositoryWith({})
    const data = yield* scratchFolder
    writeFiles(data, { "config.json": "{}" })
    for (const path of [data, join(data, "config.json")]) chmodSync(path, 0o755)
    const readable = () => [".", ...readdirSync(data)].filter((name) => statSync(join(data, name)).mode & 0o077)

    const folder = yield* Effect.scoped(
      use(data, repository).pipe(
        Effect.tap(() => expect(readable()).toEqual([".", "config.json"])),
        Effect.flatMap((heddle) => heddle.folderOf("private")),
      ),
    )
    execFileSync("sh", ["-c", "rm .gitignore && chmod -R go+rX ."], { cwd: data })
    yield* startAt(data)

    expect(readable()).toEqual([".", "config.json"])
    expect(existsSync(join(data, "heddle.db-wal"))).toBe(true)
    expect(statSync(join(folder, "script.sh")).mode & 0o777).toBe(0o644)
  }),
)
