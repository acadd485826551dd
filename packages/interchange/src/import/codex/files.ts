import { basename, dirname, join } from "node:path"
import type { SessionFacts } from "@heddle/core"
import { namesIn } from "../errors.ts"
import { timeOf, titleFrom } from "../fields.ts"
import { recordsIn } from "../jsonl.ts"
import { decodeLine, type Meta } from "./lines.ts"
import { saidIn } from "./said.ts"

const FOLDERS = ["sessions", "archived_sessions"]

const ROLLOUT = /^rollout-.*\.jsonl(\.zst)?$/
const IDS = /([\da-f-]{36})(?:_([\da-f-]{36}))?\.jsonl(?:\.zst)?$/

/** While Codex packs or unpacks a rollout, both forms are there, and the plain one is whole. */
export const rolloutsIn = async (folder: string, recursive: boolean): Promise<ReadonlyArray<string>> => {
  const names = new Set((await namesIn(folder, recursive)).filter((name) => ROLLOUT.test(basename(name))))
  return [...names]
    .filter((name) => !name.endsWith(".zst") || !names.has(name.slice(0, -4)))
    .map((name) => join(folder, name))
}

/** Each rewind begins a file, named for the thread and then for itself. Those ids sort by time. */
export const idsOf = (path: string): { readonly thread: string; readonly rewind: string } => {
  const [, thread = path, rewind = ""] = IDS.exec(basename(path)) ?? []
  return { thread, rewind }
}

/** When an id was made, in milliseconds. NaN for one that does not begin with its time. */
export const startOf = (id: string): number => Number.parseInt(id.replace("-", "").slice(0, 12), 16)

/** The file in which each thread goes on, by the thread's id. */
export const newestRollouts = (paths: ReadonlyArray<string>): ReadonlyMap<string, string> =>
  new Map(
    paths.toSorted((a, b) => idsOf(a).rewind.localeCompare(idsOf(b).rewind)).map((path) => [idsOf(path).thread, path]),
  )

export const rolloutsUnder = async (home: string): Promise<ReadonlyArray<string>> =>
  (await Promise.all(FOLDERS.map((folder) => rolloutsIn(join(home, folder), true)))).flat()

const homeOf = (path: string): string | null => {
  const folder = dirname(path)
  if (folder === path) return null
  return FOLDERS.includes(basename(folder)) ? dirname(folder) : homeOf(folder)
}

/** The file whose name ends in this id, of a thread or of a rewind: beside `near`, or else in the same home. */
export const findRollout = async (id: string, near: string): Promise<string | null> => {
  const named = (path: string) => ["-", "_"].some((mark) => path.replace(/\.zst$/, "").endsWith(`${mark}${id}.jsonl`))
  const beside = (await rolloutsIn(dirname(near), false)).find(named)
  const home = homeOf(near)
  return beside ?? (home === null ? null : ((await rolloutsUnder(home)).find(named) ?? null))
}

/** All the rollouts of the home that a file is in, or else those beside it. */
export const rolloutsAround = (path: string): Promise<ReadonlyArray<string>> => {
  const home = homeOf(path)
  return home === null ? rolloutsIn(dirname(path), false) : rolloutsUnder(home)
}

export const factsOf = (meta: Meta | null): SessionFacts => ({
  format: "codex",
  nativeId: meta?.id ?? null,
  title: null,
  cwd: meta?.cwd ?? null,
  model: null,
  startedAt: timeOf(meta?.timestamp),
})

/** From the start of a file, to list it. Null for a subagent's, and for one that holds no conversation. */
export const glanceAtCodex = async (path: string, depth = 0): Promise<SessionFacts | null> => {
  let meta: Meta | null = null
  let model: string | null = null
  for await (const found of recordsIn(path)) {
    if (found.type === "problem") continue
    const line = decodeLine(found.value)
    if (line.payload.type === "turn_context") model = line.payload.model ?? model
    if (line.payload.type === "session_meta" && meta === null) {
      meta = line.payload
      if (meta.source?.subagent !== undefined) return null
      const base = meta.history_base && depth < 20 ? await findRollout(meta.history_base.thread_id, path) : null
      const earlier = base === null ? null : await glanceAtCodex(base, depth + 1)
      if (earlier !== null) return { ...factsOf(meta), title: earlier.title, model: earlier.model }
    }
    const said = saidIn(line)
    if (said?.role === "user") return { ...factsOf(meta), title: titleFrom(said.text), model }
  }
  return null
}
