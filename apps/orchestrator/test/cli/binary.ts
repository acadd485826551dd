import { spawn } from "node:child_process"
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { onTestFinished } from "vitest"

const BINARY = fileURLToPath(new URL("../../../../dist/heddle.js", import.meta.url))

export interface Finished {
  readonly code: number | null
  readonly out: string
  readonly err: string
}

export const scratchFolder = (): string => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "heddle-cli-")))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** The built binary, in a home of its own that goes when the test ends. */
export const installation = (
  env: Readonly<Record<string, string>> = {},
  { home = scratchFolder(), binary = BINARY } = {},
) => {
  const data = join(home, "data")

  /** Standard input stays open, so a command that wrongly waits for it hangs the test. */
  const start = (...words: ReadonlyArray<string>) => {
    const child = spawn(process.execPath, [binary, ...words], {
      cwd: home,
      env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, ...env },
    })
    const written = { out: "", err: "" }
    const streams = { out: child.stdout, err: child.stderr }
    for (const name of ["out", "err"] as const) {
      streams[name].setEncoding("utf8").on("data", (chunk: string) => {
        written[name] += chunk
      })
    }
    const finished = new Promise<Finished>((resolve) => child.once("close", (code) => resolve({ code, ...written })))
    onTestFinished(async () => {
      // A killed server leaves its agents behind, still writing in the folder that is about to go.
      child.kill("SIGTERM")
      const deadline = setTimeout(() => child.kill("SIGKILL"), 5000)
      await finished
      clearTimeout(deadline)
    })

    const saw = (name: "out" | "err", text: string) =>
      new Promise<void>((resolve, reject) => {
        const check = () => written[name].includes(text) && resolve()
        streams[name].on("data", check)
        check()
        finished.then((end) => reject(new Error(`Ended without "${text}": ${JSON.stringify(end)}`)))
      })
    return { child, finished, saw, written }
  }

  const launch = (...words: ReadonlyArray<string>) => start(...words, "--data", data)
  const run = (...words: ReadonlyArray<string>) => launch(...words).finished
  const ok = async (...words: ReadonlyArray<string>): Promise<string> => {
    const { code, out, err } = await run(...words)
    if (code !== 0) throw new Error(`heddle ${words.join(" ")} exited with ${code}: ${err}`)
    return out
  }
  return { home, data, start, launch, run, ok }
}
