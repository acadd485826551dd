import { execFile } from "node:child_process"
import { constants, existsSync } from "node:fs"
import { access, stat } from "node:fs/promises"
import { dirname } from "node:path"
import { promisify } from "node:util"
import type { SetupCheck } from "@heddle/contracts"
import * as Effect from "effect/Effect"

const checkNode = (version: string): SetupCheck => {
  const [major = 0, minor = 0] = version.split(".").map(Number)
  return major > 20 || (major === 20 && minor >= 19)
    ? { name: "Node", status: "ok", detail: version }
    : { name: "Node", status: "error", detail: version, remedy: "Install Node 20.19 or later." }
}

const checkGit = Effect.tryPromise((signal) =>
  promisify(execFile)("git", ["--version"], { signal, timeout: 5000, env: { PATH: process.env.PATH } }),
).pipe(
  Effect.match({
    onSuccess: ({ stdout }): SetupCheck => ({
      name: "git",
      status: "ok",
      detail: stdout.replace("git version", "").trim(),
    }),
    onFailure: (): SetupCheck => ({
      name: "git",
      status: "warning",
      detail: "Not found, so a rollback cannot restore files.",
      remedy: "Install git and put it on the PATH.",
    }),
  }),
)

const nearestExisting = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path))

const checkDataFolder = (data: string) =>
  Effect.promise(async (): Promise<SetupCheck> => {
    const name = "Data folder"
    const existing = nearestExisting(data)
    try {
      if (!(await stat(existing)).isDirectory()) throw new Error(`${existing} is not a folder.`)
      await access(existing, constants.W_OK | constants.X_OK)
      return { name, status: "ok", detail: existing === data ? data : `${data} (made on first use)` }
    } catch (error) {
      return {
        name,
        status: "error",
        detail: error instanceof Error ? error.message : String(error),
        remedy: "Fix that, or choose another with --data.",
      }
    }
  })

/** What Heddle needs of the machine. It creates and changes nothing. */
export const checkMachine = (data: string): Effect.Effect<ReadonlyArray<SetupCheck>> =>
  Effect.all([Effect.sync(() => checkNode(process.versions.node)), checkGit, checkDataFolder(data)])
