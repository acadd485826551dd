import { execFileSync } from "node:child_process"
import { describe, expect, it } from "vitest"
import { opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

describe("an effort", () => {
  const providers = {
    codex: { driver: "codex" },
    claude: { driver: "claude-agent" },
    acp: { driver: "acp", command: "agent" },
    anthropic: { driver: "anthropic" },
    openai: { driver: "openai" },
    local: { driver: "openai", baseUrl: "http://127.0.0.1:1" },
  }
  const on = (instanceId: string, effort: string) => ({ modelSelection: { instanceId, options: { effort } } })

  it("is refused wherever it is set, if it is mistyped", async () => {
    const { create, dispatch } = await opened({ providers })
    await create("t")
    for (const instanceId of Object.keys(providers)) {
      for (const command of [
        { type: "thread.create", threadId: "u" },
        { type: "thread.update", threadId: "t" },
        { type: "thread.fork", sourceThreadId: "t", targetThreadId: "u" },
        { type: "message.dispatch", threadId: "t", text: "Hello" },
      ]) {
        await expect(dispatch({ ...command, ...on(instanceId, "hihg") })).rejects.toMatchObject({
          field: "modelSelection.options.effort",
          message: expect.stringContaining('Did you mean "high"?'),
        })
      }
      await dispatch({ type: "thread.update", threadId: "t", ...on(instanceId, "high") })
    }
  })

  it("may be one that the config lists", async () => {
    const { create } = await opened({ providers: { ...providers, local: { ...providers.local, efforts: ["deep"] } } })
    await create("t", "local", on("local", "deep"))
    await expect(create("u", "openai", on("openai", "deep"))).rejects.toMatchObject({ _tag: "InvalidRequest" })
  })
})

it("holds a thread to its branch", async () => {
  const worktreePath = scratchFolder()
  const git = (...args) => execFileSync("git", args, { cwd: worktreePath })
  const { create, dispatch, send } = await opened()
  const refusal = (text: string) => ({ _tag: "InvalidRequest", message: expect.stringContaining(text) })

  await expect(create("t", "echo", { branch: "main" })).rejects.toMatchObject(refusal("has no worktreePath"))
  git("init", "-q", "-b", "main")
  await expect(create("t", "echo", { worktreePath, branch: "idea" })).rejects.toMatchObject(refusal('is on "main"'))
  await create("t", "echo", { worktreePath, branch: "main" })
  await expect(dispatch({ type: "thread.update", threadId: "t", branch: "idea" })).rejects.toMatchObject(
    refusal("idea"),
  )
  await expect(dispatch({ type: "thread.update", threadId: "t", worktreePath: scratchFolder() })).rejects.toMatchObject(
    refusal("no repository"),
  )
  expect((await send("t", "one")).runs.at(-1).outcome).toBe("completed")

  git("switch", "-q", "-c", "idea")
  expect((await send("t", "two")).runs.at(-1).error).toMatchObject(refusal('is on "idea"'))
  await dispatch({ type: "thread.update", threadId: "t", clear: ["branch"] })
  expect((await send("t", "three")).runs.at(-1).outcome).toBe("completed")
})
