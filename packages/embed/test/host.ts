import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"

type Files = Record<string, string | object>

export const git = (cwd: string, ...args: ReadonlyArray<string>): string =>
  execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], {
    cwd,
    env: { PATH: process.env.PATH },
    encoding: "utf8",
    stdio: "pipe",
  })

/** An object is written as JSON. */
export const write = (folder: string, files: Files): void => {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content))
  }
}

/** A repository with these files committed, and an edit of `kept.txt` that is not. */
export const repositoryWith = (folder: string, files: Files = {}): string => {
  write(folder, { ...files, "kept.txt": "committed" })
  git(folder, "init")
  git(folder, "add", "-Af")
  git(folder, "commit", "-m", "Start")
  write(folder, { "kept.txt": "edited" })
  return folder
}
