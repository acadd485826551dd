import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { type GitSnapshotsOptions, gitSnapshots } from "../../src/workspace/git/layer.ts"
import { EMPTY_TREE } from "../../src/workspace/git/tree.ts"
import { type DiffStep, Snapshots, type Step } from "../../src/workspace/Snapshots.ts"

/** `null` removes a path, and `{ link }` makes a symbolic link. */
export type Files = Readonly<Record<string, string | Buffer | { readonly link: string } | null>>

export const write = (folder: string, files: Files): void => {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name)
    if (content === null) {
      fs.rmSync(path, { recursive: true })
      continue
    }
    fs.mkdirSync(dirname(path), { recursive: true })
    if (typeof content === "object" && "link" in content) fs.symlinkSync(content.link, path)
    else fs.writeFileSync(path, content)
  }
}

/** Every file, link and empty folder, with one character per byte in names and contents. */
export const read = (folder: string, prefix = ""): Record<string, string> => {
  const at = (name: string) => Buffer.from(`${folder}/${prefix}${name}`, "latin1")
  const names = fs.readdirSync(at(""), "latin1")
  if (names.length === 0 && prefix !== "") return { [prefix]: "" }
  return Object.fromEntries(
    names.flatMap((name) => {
      const stats = fs.lstatSync(at(name))
      if (stats.isDirectory()) return Object.entries(read(folder, `${prefix}${name}/`))
      if (stats.isSymbolicLink()) return [[prefix + name, `-> ${fs.readlinkSync(at(name))}`]]
      return [[prefix + name, `${stats.mode & 0o100 ? "(x) " : ""}${fs.readFileSync(at(name), "latin1")}`]]
    }),
  )
}

export const reverse = ({ from, to }: Step): Step => ({ from: to, to: from })

const PATH = process.env.PATH
const realGit = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim()

/** A scratch home, a project folder in it and a snapshot store, for the length of one test. */
export const makeWorld = (files: Files = {}, limits: GitSnapshotsOptions["limits"] = {}) => {
  const home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "heddle-snapshots-")))
  const folder = join(home, "project")
  const data = join(home, "data")
  const store = join(data, "snapshots")
  fs.mkdirSync(folder)
  write(folder, files)
  vi.stubEnv("HOME", home)
  vi.stubEnv("XDG_CONFIG_HOME", "")
  onTestFinished(() => {
    vi.unstubAllEnvs()
    fs.rmSync(home, { recursive: true, force: true })
  })

  const start = () =>
    Effect.runSync(Effect.provide(Snapshots, gitSnapshots({ directory: store, exclude: [data], limits })))
  const git = (command: string, cwd = folder) => {
    const config = ["user.name=Test", "user.email=test@example.invalid", "protocol.file.allow=always"]
    const args = [...config.flatMap((setting) => ["-c", setting]), ...command.split(" ")]
    return execFileSync(realGit, args, { cwd, env: { PATH, HOME: home }, encoding: "utf8", stdio: "pipe" })
  }

  const world = {
    home,
    folder,
    data,
    store,
    git,
    snapshots: start(),
    restart: () => {
      world.snapshots = start()
    },
    commitAll: (cwd = folder) => {
      for (const command of ["init", "add -A", "commit -m all"]) git(command, cwd)
    },
    capture: async (at = folder) => (await Effect.runPromise(world.snapshots.capture(at))).snapshot,
    changes: async (step: Step) =>
      (await Effect.runPromise(world.snapshots.changes(step))).map(({ kind, path }) => `${kind} ${path}`),
    diff: (...steps: Array<DiffStep>) => Effect.runPromise(world.snapshots.diff(steps)),
    plan: (...steps: Array<Step>) => Effect.runPromise(world.snapshots.plan(folder, steps)),
    apply: (step: Step) => Effect.runPromise(world.snapshots.apply(folder, step)),

    /** The paths of the files that a new snapshot holds. */
    captured: async (at = folder) => {
      const step = { from: EMPTY_TREE, to: await world.capture(at) }
      return (await Effect.runPromise(world.snapshots.changes(step))).map(({ path }) => path)
    },
    /** Makes a change between two snapshots, as a run does, and gives the step that undoes it. */
    run: async (change: Files | (() => void)): Promise<Step> => {
      const to = await world.capture()
      if (typeof change === "function") change()
      else write(folder, change)
      return { from: await world.capture(), to }
    },
    /** Plans and applies, whatever the conflicts. */
    restore: async (...steps: Array<Step>) => {
      const plan = await world.plan(...steps)
      await world.apply({ from: plan.saved, to: plan.target })
      return plan
    },
    /** Runs some shell before every git process, and gives a function that takes the commands seen so far. */
    interceptGit: (script = "") => {
      const log = join(home, "git.log")
      write(home, { "git.log": "", "bin/git": `#!/bin/sh\necho "$*" >> ${log}\n${script}\nexec ${realGit} "$@"\n` })
      fs.chmodSync(join(home, "bin/git"), 0o755)
      vi.stubEnv("PATH", `${join(home, "bin")}:${PATH}`)
      return () => {
        const lines = fs.readFileSync(log, "utf8").split("\n").slice(0, -1)
        fs.writeFileSync(log, "")
        return lines.map((line) => line.replace(/-c \S+ /g, "").split(" ")[0])
      }
    },
  }
  return world
}

/** Waits until nothing written so far is too recent for a capture to remember it. */
export const untilSettled = (): Promise<unknown> => {
  const written = Date.now()
  return vi.waitUntil(() => Date.now() - written > 25, { interval: 10 })
}
