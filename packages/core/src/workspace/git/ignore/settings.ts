import { homedir } from "node:os"
import { join } from "node:path"
import { type BytePath, fromText, splitRecords, toText } from "../../../files/paths.ts"
import { GitFailed, runGit } from "../process.ts"
import type { Repository } from "./repository.ts"

/** All that is taken from the user's git config. */
export interface Settings {
  readonly excludesFile: BytePath
  readonly ignoreCase: boolean
  /** The length of the repository's object ids. */
  readonly idBytes: number
}

const KEYS = "^(core\\.excludesfile|core\\.ignorecase|extensions\\.objectformat)$"

const configHome = (): string => process.env.XDG_CONFIG_HOME || join(homedir(), ".config")

export const configFiles = (repository: Repository | undefined): Array<BytePath> => [
  fromText(join(configHome(), "git/config")),
  fromText(join(homedir(), ".gitconfig")),
  ...(repository ? [`${repository.commonDir}/config`, `${repository.gitDir}/config.worktree`] : []),
]

/** Asks git, because config files include others on conditions. `git config` runs nothing of the user's. */
export const readSettings = async (repository: Repository | undefined, signal: AbortSignal): Promise<Settings> => {
  const env = {
    HOME: homedir(),
    XDG_CONFIG_HOME: configHome(),
    GIT_DIR: repository ? toText(repository.gitDir) : "/dev/null",
  }
  const records = await runGit({ args: ["config", "-z", "--get-regexp", KEYS], cwd: "/", env, signal }).then(
    splitRecords,
    // Either no key is set, or the config is broken. Both leave the defaults.
    (error: unknown) => (error instanceof GitFailed ? [] : Promise.reject(error)),
  )
  const value = (key: string) => records.findLast((record) => record.startsWith(key))?.slice(key.length + 1)
  return {
    excludesFile:
      value("core.excludesfile")?.replace(/^~(?=\/)/, () => fromText(homedir())) ??
      fromText(join(configHome(), "git/ignore")),
    ignoreCase: /^(true|yes|on|1|)$/i.test(value("core.ignorecase") ?? "false"),
    idBytes: value("extensions.objectformat") === "sha256" ? 32 : 20,
  }
}
