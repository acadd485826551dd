import { type ChildProcessWithoutNullStreams, type SpawnOptions, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { killFamily, signal, trackFamily } from "./family.ts"
import { asOwned } from "./ownership.ts"
import { processTable } from "./processTable.ts"

const GRACE_MS = 2000
const POSIX = process.platform !== "win32"

/**
 * An agent program, MCP server or check, and everything that it starts. Its commands have process groups of their
 * own, and lose their parent when it dies, so they are known by a random mark that they inherit in the environment.
 */
export class ProcessTree {
  readonly child: ChildProcessWithoutNullStreams
  /** The name is what is unique, so that a Heddle run by an agent adds its mark to this one. */
  readonly #mark = `HEDDLE_AGENT_${randomBytes(16).toString("hex")}`
  /** The variables by which the family is known, for a program that does not hand its environment on. */
  readonly marks = asOwned({ [this.#mark]: "1" }).env
  readonly #exited: Promise<void>
  readonly #survey = trackFamily(
    () => processTable("since this process"),
    ({ pid, environment }) => environment.includes(`${this.#mark}=1`) || (pid === this.child.pid && this.#running),
  )
  #ending: Promise<void> | undefined

  constructor(command: string, args: ReadonlyArray<string>, options: Pick<SpawnOptions, "cwd" | "env" | "shell">) {
    this.child = spawn(command, args, { ...options, ...asOwned({ ...this.marks, ...options.env }) })
    this.#exited = new Promise((resolve) => this.child.once("exit", () => resolve()))
    // What it leaves behind could hold its pipes open, and its sessions locked.
    this.#exited.then(() => this.end())
  }

  /** Gives the program a moment to end its commands and release its locks, then kills whatever is left. */
  end(): Promise<void> {
    this.#ending ??= this.#end()
    return this.#ending
  }

  get #running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null
  }

  async #end(): Promise<void> {
    const { pid } = this.child
    if (pid === undefined) return
    if (this.#running) {
      // Now, while a command that has dropped the mark can still be traced by its parent.
      this.#survey()
      if (POSIX) signal(-pid, "SIGTERM")
      else this.child.kill()
      await this.#exitOrGrace()
    }
    await killFamily(this.#survey)
    this.child.kill("SIGKILL")
    await this.#exitOrGrace()
  }

  #exitOrGrace(): Promise<void> {
    return Promise.race([this.#exited, sleep(GRACE_MS, undefined, { ref: false })])
  }
}
