import { homedir } from "node:os"
import { splitRecords, toText } from "../../files/paths.ts"
import { GitFailed, runGit } from "../git/process.ts"

export type Git = (args: ReadonlyArray<string>, input?: Buffer) => Promise<Buffer>

/** No hook, monitor or fetch runs, and nothing happens inside submodules. */
const INERT = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=",
  "protocol.allow=never",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting])

/** Git in a repository of the user's, with their config, which says how its files are checked out. */
export const gitIn =
  (cwd: string, signal: AbortSignal, extraEnv: Readonly<Record<string, string>> = {}): Git =>
  (args, input) => {
    const env = { HOME: homedir(), XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME, GIT_OPTIONAL_LOCKS: "0", ...extraEnv }
    return runGit({ args: [...INERT, ...args], cwd, env, input, signal })
  }

/** The output of a command whose refusal is an answer, or `undefined` then. */
export const ask = (git: Git, args: ReadonlyArray<string>): Promise<Buffer | undefined> =>
  git(args).catch((error: unknown) => (error instanceof GitFailed ? undefined : Promise.reject(error)))

/** For commands that read or write files. A filter is the user's program, and may want a key or the network. */
export const gitWithoutFilters = async (cwd: string, signal: AbortSignal): Promise<Git> => {
  const found = await ask(gitIn(cwd, signal), ["config", "-z", "--name-only", "--get-regexp", "^filter\\."])
  const keys = found ? splitRecords(found).map(toText) : []
  const overrides = keys.flatMap((key, at) => [
    [`GIT_CONFIG_KEY_${at}`, key],
    [`GIT_CONFIG_VALUE_${at}`, ""],
  ])
  return gitIn(cwd, signal, { GIT_CONFIG_COUNT: `${keys.length}`, ...Object.fromEntries(overrides) })
}
