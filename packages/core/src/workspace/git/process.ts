import { spawn } from "node:child_process"
import { existsSync } from "node:fs"
import { hasCode } from "../../files/disk.ts"
import { asOwned } from "../../process/ownership.ts"
import { SnapshotError } from "../Snapshots.ts"

export interface GitCall {
  readonly args: ReadonlyArray<string>
  readonly cwd: string
  /** With `PATH`, all that git gets: no inherited `GIT_*` variable reaches it, nor any config unless by `HOME`. */
  readonly env: Readonly<Record<string, string | undefined>>
  readonly input?: Buffer | undefined
  readonly signal: AbortSignal
}

/** Git ran, and refused. */
export class GitFailed extends Error {
  /** Null if a signal ended it. */
  readonly status: number | null

  constructor(message: string, status: number | null) {
    super(message)
    this.status = status
  }
}

const STDERR_KEPT = 2_000

/** Yields git's output as it comes. However the iteration ends, the process has ended too. */
export async function* streamGit({ args, cwd, env, input, signal }: GitCall): AsyncGenerator<Buffer, void> {
  signal.throwIfAborted()
  const child = spawn("git", args, {
    cwd,
    ...asOwned({ PATH: process.env.PATH, LC_ALL: "C", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1", ...env }),
  })
  const ended = new Promise<Error | number | null>((resolve) => child.on("error", resolve).on("close", resolve))
  if (child.pid === undefined) throw notStarted(await ended, cwd)

  let stderr = ""
  child.stderr.on("data", (chunk) => {
    stderr = `${stderr}${chunk}`.slice(-STDERR_KEPT)
  })
  // A git that stops reading has failed, and its exit status says so.
  child.stdin.on("error", () => {}).end(input)
  const kill = () => {
    child.kill("SIGKILL")
    child.stdout.destroy()
    child.stderr.destroy()
  }
  signal.addEventListener("abort", kill)
  try {
    yield* child.stdout
    const status = await ended
    if (status !== 0) throw new GitFailed(`git failed: ${reason(stderr)}`, typeof status === "number" ? status : null)
  } finally {
    signal.removeEventListener("abort", kill)
    kill()
    await ended
  }
}

export const runGit = async (call: GitCall): Promise<Buffer> => {
  const chunks = []
  for await (const chunk of streamGit(call)) chunks.push(chunk)
  return Buffer.concat(chunks)
}

const notStarted = (error: unknown, cwd: string): unknown =>
  hasCode(error, ["ENOENT"]) && existsSync(cwd)
    ? new SnapshotError({ message: "Snapshots need git, which was not found on the PATH. Install git." })
    : error

const reason = (stderr: string): string =>
  stderr
    .split("\n")
    .filter((line) => line !== "" && !line.startsWith("warning:"))
    .join("; ") || "it was stopped"
