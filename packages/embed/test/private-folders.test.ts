import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished, vi } from "vitest"
import { git, repositoryWith, write } from "./host.ts"
import { opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

/** A provider of the user's, whose git gets none of Heddle's variables. It answers with its folder. */
const inHost = async () => {
  const host = repositoryWith(scratchFolder(), { ".gitignore": "*.log" })
  const reply = ({ settings: { cwd }, messages }) => {
    write(cwd, { [messages.at(-1).text]: "made" })
    expect(() => git(cwd, "reset", "--hard")).toThrow("must be run in a work tree")
    return cwd
  }
  const heddle = await opened({ data: join(host, "threads"), providers: { own: { reply } } })
  await heddle.create("t", "own")
  const make = async (name: string) => {
    const { runs, turnItems } = await heddle.send("t", name)
    expect(runs.at(-1)).toMatchObject({ status: "completed", error: null })
    return join(turnItems.at(-1).text, name)
  }
  return { ...heddle, host, make }
}

it.each([".git", ".git/HEAD", ".git/refs"])(
  "keeps a provider's git from the host, also once %s has gone",
  async (part) => {
    const { host, data, make } = await inHost()
    await make("a.txt")
    rmSync(join(data, "folders", part), { recursive: true })
    await make("b.txt")
    expect(readFileSync(join(host, "kept.txt"), "utf8")).toBe("edited")
    expect(git(host, "status", "--short")).toBe(" M kept.txt\n")
  },
)

it("rolls back a private folder's file that the host would ignore", async () => {
  const { make, dispatch, settled } = await inHost()
  const kept = await make("a.txt")
  const undone = await make("b.log")
  const { runs } = await settled("t")
  await dispatch({ type: "checkpoint.rollback", threadId: "t", checkpointId: runs[0].checkpointId })
  expect([kept, undone].map((file) => existsSync(file))).toEqual([true, false])
})

it("keeps a setup's git from the host, whose GIT_DIR Heddle has inherited", async () => {
  const { host, create, dispatch, send } = await inHost()
  vi.stubEnv("GIT_DIR", join(host, ".git"))
  vi.stubEnv("GIT_WORK_TREE", host)
  onTestFinished(() => void vi.unstubAllEnvs())
  await create("source", "echo", { worktreePath: scratchFolder(), setup: "git reset --hard" })
  await dispatch({ type: "thread.fork", sourceThreadId: "source", targetThreadId: "copy", workspace: "isolated" })
  expect((await send("copy", "hello")).runs.at(-1).error.message).toContain("not a git repository")
  expect(readFileSync(join(host, "kept.txt"), "utf8")).toBe("edited")
})
