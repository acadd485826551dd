import { type ChildProcessWithoutNullStreams, type SpawnOptions, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { asOwned } from "./ownership.ts"
import { killFamily, processTable, signal, trackFamily } from "./processTable.ts"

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
    ({ pid, environment }) => environment.includes(`${this.#mark}=1`) || (pid === this.child.pid && this.running),
  )
  #ending: Promise<void> | undefined
  #tail = ""
  #tailChars = 2000

  constructor(command: string, args: ReadonlyArray<string>, options: Pick<SpawnOptions, "cwd" | "env" | "shell">) {
    this.child = spawn(command, args, { ...options, ...asOwned({ ...this.marks, ...options.env }) })
    this.#exited = new Promise((resolve) => this.child.once("exit", () => resolve()))
    // What it leaves behind could hold its pipes open, and its sessions locked.
    this.#exited.then(() => this.end())
  }

  /** Keeps the end of standard error, and ignores a broken pipe: the exit and that tail say more of why it stopped. */
  keepTail(chars = this.#tailChars): this {
    const { child } = this
    this.#tailChars = chars
    // It has no pipes if the system had no descriptors left.
    for (const source of [child, child.stdin, child.stdout, child.stderr]) source?.on("error", () => {})
    child.stderr?.setEncoding("utf8").on("data", (text: string) => this.addToTail(text))
    return this
  }

  addToTail(text: string): void {
    this.#tail = (this.#tail + text).slice(-this.#tailChars)
  }

  get tail(): string {
    return this.#tail
  }

  /** Gives the program a moment to end its commands and release its locks, then kills whatever is left. */
  end(): Promise<void> {
    this.#ending ??= this.#end()
    return this.#ending
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null
  }

  async #end(): Promise<void> {
    const { pid } = this.child
    if (pid === undefined) return
    if (this.running) {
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
