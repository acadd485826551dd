import { homedir } from "node:os"
import { dirname, join, relative, resolve } from "node:path"
import { type BytePath, fromText, splitRecords, toText } from "../../../files/paths.ts"
import type { ObservedPaths } from "../capture/ObservedPaths.ts"
import { GitFailed, runGit } from "../process.ts"
import { combine, Memo, type Stamp, stampOf } from "../stamp.ts"
import { type Checkout, type Repository, readIfAny, readTracked, repositoryAt } from "./repository.ts"
import { digestOf, type IgnoreFile, ignores, noRules, parsePatterns, type Rules, withFile } from "./rules.ts"

/** All that is taken from the user's git config. */
export interface Settings {
  readonly excludesFile: BytePath
  readonly ignoreCase: boolean
  /** The length of the repository's object ids. */
  readonly idBytes: number
}

const KEYS = "^(core\\.excludesfile|core\\.ignorecase|extensions\\.objectformat)$"

const configHome = (): string => process.env.XDG_CONFIG_HOME || join(homedir(), ".config")

const configFiles = (repository: Repository | undefined): Array<BytePath> => [
  fromText(join(configHome(), "git/config")),
  fromText(join(homedir(), ".gitconfig")),
  ...(repository ? [`${repository.commonDir}/config`, `${repository.gitDir}/config.worktree`] : []),
]

/** Asks git, because config files include others on conditions. `git config` runs nothing of the user's. */
const readSettings = async (repository: Repository | undefined, signal: AbortSignal): Promise<Settings> => {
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

/** What decides which of a folder's entries are ignored. */
export interface Scope {
  readonly rules: Rules
  readonly ignoreCase: boolean
  /** The repository that the folder belongs to. */
  readonly repository?: Checkout | undefined
  /** Whether the repository tracks a path, or something inside it. Its index is read on first need. */
  readonly tracks: (path: BytePath) => Promise<boolean>
}

/** One capture's way to the disk. */
export interface Pass {
  readonly observed: ObservedPaths
  readonly signal: AbortSignal
}

const stampAt = async (path: BytePath, { observed }: Pass): Promise<Stamp> => {
  const now = Date.now()
  return stampOf(await observed.statIfAny(path), now)
}

/**
 * Finds the scopes of one captured folder, and remembers the files they come from. Git cannot be asked
 * instead: it stops at nested repositories, and would have to walk the folder again for every capture.
 */
export class Scopes {
  readonly #settings = new Memo<Promise<Settings>>()
  readonly #files = new Memo<Promise<IgnoreFile | undefined>>()
  readonly #tracked = new Memo<Promise<ReadonlySet<BytePath>>>()

  /** The scope of the captured folder, before its own .gitignore. No repository reaches into an excluded folder. */
  async ofRoot(root: BytePath, excluded: ReadonlySet<BytePath>, pass: Pass): Promise<Scope> {
    const way: Array<BytePath> = []
    let top = root
    let repository = await repositoryAt(top, pass.observed.statIfAny)
    while (repository === undefined && top !== dirname(top) && !excluded.has(top)) {
      way.unshift(top)
      top = dirname(top)
      repository = await repositoryAt(top, pass.observed.statIfAny)
    }
    if (repository === undefined) return this.#open(root, undefined, pass)

    let scope = await this.#open(top, repository, pass)
    for (const folder of way) {
      scope = await this.withGitignore(scope, dirname(folder), pass)
      // Whoever works in an ignored folder wants its files, so it counts as a project of its own.
      if (ignores(scope.rules, folder, true))
        return { ...(await this.#open(root, undefined, pass)), tracks: scope.tracks }
    }
    return scope
  }

  /** As in git, a nested repository starts afresh, without the rules of the one around it. */
  async ofRepository(folder: BytePath, pass: Pass): Promise<Scope | undefined> {
    const repository = await repositoryAt(folder, pass.observed.statIfAny)
    return repository && this.#open(folder, repository, pass)
  }

  async withGitignore(scope: Scope, folder: BytePath, pass: Pass): Promise<Scope> {
    const path = join(folder, ".gitignore")
    // Git does not follow a link here.
    if (!(await pass.observed.inspect(path))?.isFile()) return scope
    return { ...scope, rules: withFile(scope.rules, folder, await this.#ignoreFile(path, scope.ignoreCase, pass)) }
  }

  sweep(): void {
    for (const memo of [this.#settings, this.#files, this.#tracked]) memo.sweep()
  }

  async #open(top: BytePath, repository: Repository | undefined, pass: Pass): Promise<Scope> {
    const config = combine(...(await Promise.all(configFiles(repository).map((path) => stampAt(path, pass)))))
    const { excludesFile, ignoreCase, idBytes } = await this.#settings.get(top, config, () =>
      readSettings(repository, pass.signal),
    )
    const global = withFile(noRules, top, await this.#ignoreFile(resolve(top, excludesFile), ignoreCase, pass))
    if (repository === undefined) return { rules: global, ignoreCase, tracks: async () => false }

    let tracked: Promise<ReadonlySet<BytePath>> | undefined
    return {
      rules: withFile(global, top, await this.#ignoreFile(`${repository.commonDir}/info/exclude`, ignoreCase, pass)),
      ignoreCase,
      repository: { ...repository, top },
      tracks: async (path) => {
        tracked ??= stampAt(`${repository.gitDir}/index`, pass).then((stamp) =>
          this.#tracked.get(top, stamp, () => readTracked(repository, idBytes)),
        )
        return (await tracked).has(relative(top, path))
      },
    }
  }

  async #ignoreFile(path: BytePath, ignoreCase: boolean, pass: Pass): Promise<IgnoreFile | undefined> {
    return this.#files.get(`${ignoreCase}:${path}`, await stampAt(path, pass), async () => {
      const content = (await readIfAny(path))?.toString("latin1")
      if (content === undefined) return undefined
      return { patterns: parsePatterns(content, ignoreCase), digest: digestOf(`${ignoreCase}`, content) }
    })
  }
}
