import { hash } from "node:crypto"
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs"
import { open } from "node:fs/promises"
import { dirname, join } from "node:path"
import type { BytePath } from "../../files/paths.ts"
import { fromJson } from "../../projection/tables.ts"
import type { Facts } from "../git/stamp.ts"
import type { Period, RunEvidence, Sample } from "./evidence.ts"
import type { Mv } from "./mv.ts"
import type { OpenPeriod } from "./Timeline.ts"

/** How often a living Heddle touches the file, while a call or a command is at work. */
export const BEAT_MS = 250

type StoredFacts = ReadonlyArray<readonly [BytePath, Facts]>

interface Line {
  readonly startedAt?: number
  readonly periods?: ReadonlyArray<Period>
  readonly open?: OpenPeriod | null
  /** Whether commands were left running. */
  readonly living?: boolean
  readonly moves?: ReadonlyArray<Mv>
  readonly sample?: { snapshot: string; at: number; gitChangedAt: number; files: StoredFacts; folders: StoredFacts }
}

export type Recovered = Pick<RunEvidence, "startedAt" | "between" | "periods" | "moves">

/**
 * What a run's watch has learned, one JSON line at a time, for whoever ends the run after a crash. Its time of
 * modification says when Heddle was last alive. It is no part of the log: it holds the machine's own times, and goes
 * with the run's end. If it cannot be written it is removed, and every change then counts as the run's.
 */
export class WatchFile {
  readonly #shared: string
  readonly #runId: string
  #state: "absent" | "written" | "broken" = "absent"
  #syncing = false

  constructor(shared: string, runId: string) {
    this.#shared = shared
    this.#runId = runId
  }

  get #path(): string {
    return join(this.#shared, "snapshots", "runs", hash("sha256", this.#runId).slice(0, 24))
  }

  /** The line survives a kill at once, and a power cut a moment later. */
  append(line: Line): void {
    this.#attempt(() => {
      // Not recursively, which would put a local folder in the place of a shared one whose mount has gone.
      for (const folder of this.#state === "absent" ? [dirname(dirname(this.#path)), dirname(this.#path)] : []) {
        if (!existsSync(folder)) mkdirSync(folder, { mode: 0o700 })
      }
      appendFileSync(this.#path, `${JSON.stringify(line)}\n`, { mode: 0o600 })
      this.#state = "written"
      if (line.open && !this.#syncing) this.#sync()
    })
  }

  appendSample({ snapshot, sighting }: Sample): void {
    if (sighting === undefined) return
    const { at, gitChangedAt, files, folders } = sighting
    this.append({ sample: { snapshot, at, gitChangedAt, files: [...files], folders: [...folders] } })
  }

  beat(): void {
    if (this.#state === "written") this.#attempt(() => utimesSync(this.#path, Date.now() / 1000, Date.now() / 1000))
  }

  get isWritten(): boolean {
    return this.#state === "written"
  }

  /** What is left if this fails is of no run, and small. */
  remove(): void {
    this.#state = "broken"
    try {
      rmSync(this.#path, { force: true })
    } catch {}
  }

  /** Whatever was under way when Heddle died may have gone on without it, or may not. */
  recover(now: number): Recovered | undefined {
    const stats = statSync(this.#path, { throwIfNoEntry: false })
    if (stats === undefined) return undefined
    // A power cut can leave half a line, or zeros.
    const texts = readFileSync(this.#path, "utf8").split("\n").slice(0, -1)
    const lines = texts.filter((text) => !text.includes("\0")).map((text) => fromJson<Line>(text))
    const startedAt = lines[0]?.startedAt
    if (startedAt === undefined) return undefined

    const open = lines.findLast((line) => line.open !== undefined)?.open
    const living = lines.findLast((line) => line.living !== undefined)?.living
    const [aliveAt, deadAt] = [stats.mtimeMs, stats.mtimeMs + 2 * BEAT_MS]
    const periods = lines.flatMap((line) => line.periods ?? [])
    if (open) periods.push({ ...open, to: aliveAt + 1 })
    if (open || living)
      periods.push({ kind: "command", from: aliveAt, to: deadAt }, { kind: "doubt", from: deadAt, to: now })
    const between = lines.flatMap(({ sample }) => {
      if (sample === undefined) return []
      const { snapshot, files, folders, ...times } = sample
      return { snapshot, sighting: { ...times, files: new Map(files), folders: new Map(folders) } }
    })
    return { startedAt, periods, between, moves: lines.flatMap(({ moves }) => moves ?? []) }
  }

  #attempt(write: () => void): void {
    if (this.#state === "broken") return
    try {
      write()
    } catch {
      this.remove()
    }
  }

  #sync(): void {
    this.#syncing = true
    void open(this.#path, "r")
      .then((file) => file.datasync().finally(() => file.close()))
      .catch(() => {})
      .finally(() => {
        this.#syncing = false
      })
  }
}
