import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import type { SpawnOptions } from "@anthropic-ai/claude-agent-sdk"
import { processTable } from "./processTable.ts"

const GRACE_MS = 1500
const STDERR_KEPT = 2000
const POSIX = process.platform !== "win32"

const kill = (pid: number): void => {
  try {
    process.kill(pid, "SIGKILL")
  } catch {
    // It has ended by itself.
  }
}

/**
 * Claude Code carries on with its turn when its input closes, so it would go on changing files after
 * Heddle was killed. This shell's input closes then too, and it tells Claude Code to stop.
 */
const stopWhenOrphaned = (child: ChildProcessWithoutNullStreams): void => {
  if (!POSIX || child.pid === undefined) return
  const watchdog = spawn("/bin/sh", ["-c", `read _; kill -TERM ${child.pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    env: {},
  })
  // Without a shell there is no watchdog, and nothing else is lost.
  watchdog.on("error", () => {})
  child.once("exit", () => watchdog.kill("SIGKILL"))
}

/** A Claude Code process, and the commands that it starts. Each of those has its own process group. */
export class AgentProcess {
  readonly child: ChildProcessWithoutNullStreams
  /** Whether the program could not be run at all. */
  unstartable = false
  #stderr = ""
  readonly #ended: Promise<void>
  /** Start times by pid. */
  #descendants = new Map<number, string>()

  constructor({ command, args, cwd, env }: SpawnOptions) {
    // Detached, so that Ctrl-C in a terminal reaches Heddle alone, which then ends the run in order.
    this.child = spawn(command, args, { cwd, env, detached: POSIX, windowsHide: true })
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT)
    })
    this.#ended = new Promise((resolve) => {
      this.child.once("exit", () => resolve())
      this.child.on("error", () => {
        this.unstartable = this.child.pid === undefined
        if (this.unstartable) resolve()
      })
    })
    stopWhenOrphaned(this.child)
  }

  get stderr(): string {
    return this.#stderr.trim()
  }

  /** Notes what it has started. Once it has died, nothing else tells whose its orphans were. */
  async survey(): Promise<void> {
    const table = await processTable()
    const running = this.child.exitCode === null && this.child.signalCode === null
    const ours = new Map<number, string>()
    for (let known = -1; known < ours.size; ) {
      known = ours.size
      for (const { pid, parent, group, startedAt } of table) {
        const noted = pid === this.child.pid ? running : this.#descendants.get(pid) === startedAt
        if (noted || ours.has(parent) || ours.has(group)) ours.set(pid, startedAt)
      }
    }
    this.#descendants = ours
  }

  /** Gives it a moment to end its commands and release its locks, then kills whatever is left. */
  async end(): Promise<void> {
    await this.survey()
    this.child.kill("SIGTERM")
    await Promise.race([this.#ended, sleep(GRACE_MS, undefined, { ref: false })])
    await this.survey()
    this.child.kill("SIGKILL")
    for (const pid of this.#descendants.keys()) kill(pid)
    await this.#ended
  }
}
