import { readdir, realpath } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, hasCode, inBatches, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, fromText, toBytes, toText } from "../../../files/paths.ts"
import { takingTurns } from "../direct.ts"
import type { Checkout } from "../ignore/repository.ts"
import { ignores } from "../ignore/rules.ts"
import { type Pass, type Scope, Scopes } from "../ignore/Scopes.ts"
import { defaultLimits, type Limits, tooManyFiles } from "../limits.ts"
import { combine, type Facts, factsOf, Memo, stampOf } from "../stamp.ts"
import { type Entry, LEFT_OUT_FILE, LEFT_OUT_FOLDER } from "../tree.ts"
import { ObservedPaths } from "./ObservedPaths.ts"

/** What is in a folder, by relative path. */
export interface Survey {
  /** The files and links to capture. */
  readonly files: Set<BytePath>
  readonly marks: Map<BytePath, Entry>
  /** The folders that were looked into. The captured one itself has the empty path. */
  readonly folders: Map<BytePath, Facts>
  /** The repository that the captured folder belongs to, under the empty path, and those inside it. */
  readonly repositories: Map<BytePath, Checkout>
  /** Ignored paths that were taken only because the request insisted. */
  readonly insisted: Set<BytePath>
  /** Each `.git` and excluded folder. No snapshot so much as names them. */
  readonly reserved: Array<BytePath>
}

export interface SurveyRequest extends Pass {
  /** Absolute paths. */
  readonly excluded: ReadonlySet<BytePath>
  /** Whether to take an ignored file, or to look inside an ignored folder. */
  readonly insist: (path: BytePath) => boolean
  readonly limits: Limits
}

interface Child {
  readonly path: BytePath
  readonly kind: "file" | "folder" | "special" | "git"
}

interface Listing {
  readonly children: ReadonlyArray<Child>
  readonly hasGit: boolean
  readonly hasGitignore: boolean
}

interface Visit {
  readonly path: BytePath
  readonly scope: Scope
  /** Then so is everything inside, whatever the rules there say. */
  readonly ignored: boolean
}

export const emptySurvey = (): Survey => ({
  files: new Set(),
  marks: new Map(),
  folders: new Map(),
  repositories: new Map(),
  insisted: new Set(),
  reserved: [],
})

/** Lists one folder again and again. A subfolder whose names and rules are unchanged costs one `lstat`. */
export class Walker {
  readonly #root: BytePath
  readonly #scopes = new Scopes()
  readonly #listings = new Memo<Promise<Listing>>()
  readonly #ignored = new Memo<ReadonlySet<Child>>()

  constructor(root: BytePath) {
    this.#root = root
  }

  async survey(request: SurveyRequest): Promise<Survey> {
    const { excluded, limits, signal } = request
    const survey = emptySurvey()
    const queue: Array<Visit> = [
      { path: "", scope: await this.#scopes.ofRoot(this.#root, excluded, request), ignored: false },
    ]
    const pause = takingTurns(signal)
    await inBatches(queue, signal, async (visit) => {
      await pause()
      try {
        await this.#visit(visit, request, survey, queue)
      } catch (error) {
        if (visit.path === "" || !hasCode(error, UNREADABLE)) throw error
        survey.marks.set(visit.path, LEFT_OUT_FOLDER)
      }
      if (survey.files.size > limits.maxFiles) throw tooManyFiles(toText(this.#root), limits)
    })
    for (const memory of [this.#scopes, this.#listings, this.#ignored]) memory.sweep()
    return survey
  }

  async #visit(visit: Visit, request: SurveyRequest, survey: Survey, queue: Array<Visit>): Promise<void> {
    const folder = this.#absolute(visit.path)
    const now = Date.now()
    const stats = await request.observed.inspect(folder)
    if (!stats?.isDirectory()) return
    const stamp = stampOf(stats, now)
    const { children, hasGit, hasGitignore } = await this.#listings.get(folder, stamp, () => list(folder, visit.path))

    const nested = hasGit && visit.path !== "" ? await this.#scopes.ofRepository(folder, request) : undefined
    const inherited = nested ?? visit.scope
    survey.folders.set(visit.path, factsOf(stats))
    if (inherited.repository && (nested || visit.path === "")) survey.repositories.set(visit.path, inherited.repository)
    const scope = hasGitignore ? await this.#scopes.withGitignore(inherited, folder, request) : inherited
    const allIgnored = visit.ignored && (nested === undefined || survey.insisted.has(visit.path))
    const matched = this.#ignored.get(folder, combine(stamp, scope.rules.digest), () => this.#match(children, scope))

    for (const child of children) {
      const { path, kind } = child
      if (kind === "git" || (kind === "folder" && request.excluded.has(this.#absolute(path)))) {
        survey.reserved.push(path)
        continue
      }
      const ignored = allIgnored || matched.has(child)
      if (ignored && !(await scope.tracks(this.#absolute(path)))) {
        if (!request.insist(path)) {
          survey.marks.set(path, kind === "folder" ? LEFT_OUT_FOLDER : LEFT_OUT_FILE)
          continue
        }
        survey.insisted.add(path)
      }
      if (kind === "folder") queue.push({ path, scope, ignored })
      else if (kind === "file") survey.files.add(path)
      else survey.marks.set(path, LEFT_OUT_FILE)
    }
  }

  #match(children: ReadonlyArray<Child>, { rules }: Scope): ReadonlySet<Child> {
    return new Set(children.filter(({ path, kind }) => ignores(rules, this.#absolute(path), kind === "folder")))
  }

  #absolute(path: BytePath): BytePath {
    return join(this.#root, path)
  }
}

const list = async (folder: BytePath, path: BytePath): Promise<Listing> => {
  const entries = await unless(ABSENT, readdir(toBytes(folder), { encoding: "buffer", withFileTypes: true }))
  const prefix = path === "" ? "" : `${path}/`
  const children = (entries ?? []).map((entry): Child => {
    const name = entry.name.toString("latin1")
    const kind = entry.isDirectory() ? "folder" : entry.isFile() || entry.isSymbolicLink() ? "file" : "special"
    // Git refuses to store `.git` in any case of letters.
    return { path: prefix + name, kind: name.toLowerCase() === ".git" ? "git" : kind }
  })
  return {
    children,
    hasGit: children.some(({ kind }) => kind === "git"),
    hasGitignore: children.some((child) => child.path === `${prefix}.gitignore`),
  }
}

/** Which of a folder's entries a snapshot would hold, and which it would leave out. It reads no file's content. */
export const surveyOf = async (
  folder: string,
  dataFolders: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<Survey> =>
  new Walker(fromText(await realpath(folder))).survey({
    excluded: new Set(await Promise.all(dataFolders.map(async (data) => fromText(await realpath(data))))),
    insist: () => false,
    limits: { ...defaultLimits, maxFiles: Number.POSITIVE_INFINITY },
    observed: new ObservedPaths(0, undefined),
    signal,
  })
