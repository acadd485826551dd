import { cpSync, existsSync, realpathSync, rmSync } from "node:fs"
import { join } from "node:path"
import { claudeAgent, codexAgent, opencodeAgent, scriptedModel } from "@heddle/testkit"
import { expect, it } from "vitest"
import { git, repositoryWith } from "./host.ts"
import { inTest, modelAt, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const install = async (agent) => {
  if (agent === undefined) return modelAt().then(({ model, direct }) => ({ model, config: direct }))
  const model = await inTest(scriptedModel([agent.dialect]))
  return { model, config: (await inTest(agent.install({ home: scratchFolder(), modelUrl: model.url }))).config }
}

it.each([
  { name: "the built-in agent", agent: undefined },
  { name: "Codex", agent: codexAgent },
  { name: "Claude Code", agent: claudeAgent },
  { name: "opencode", agent: opencodeAgent },
])("$name goes on in a project that has moved to another disk with its data folder", async ({ agent }) => {
  const { model, config } = await install(agent)
  const root = realpathSync(scratchFolder())
  const [before, after] = [repositoryWith(join(root, "before")), join(root, "after")]
  const openIn = (project: string) =>
    opened({
      data: join(project, "threads"),
      providers: { agent: config },
      trajectory: { dir: `${project}/threads/out` },
    })

  const first = await openIn(before)
  await first.create("main", "agent", { runtimeMode: "full-access", worktreePath: before })
  await first.create("private", "agent", { runtimeMode: "full-access" })
  await first.dispatch({ type: "thread.fork", sourceThreadId: "main", targetThreadId: "fork", workspace: "isolated" })
  const ids = ["main", "private", "fork"]
  for (const id of ids) await first.send(id, `!shell echo > early-${id}`)
  await first.heddle.close()
  cpSync(before, after, { recursive: true })
  rmSync(before, { recursive: true })

  const { send, dispatch } = await openIn(after)
  for (const threadId of ids) {
    const { thread, runs, checkpoints } = await send(threadId, "!shell echo > late")
    expect(runs.at(-1)).toMatchObject({ status: "completed" })
    expect(JSON.stringify(model.requests.at(-1).body)).toContain(`early-${threadId}`)
    expect(thread.worktreePath).toContain(after)
    expect(checkpoints.at(-1).files).toEqual([{ path: "late", kind: "added" }])

    await dispatch({ type: "checkpoint.rollback", threadId, checkpointId: `${threadId}:checkpoint:1` })
    const again = await send(threadId, "!shell echo > again")
    expect(again.checkpoints.at(-1).files).toEqual([{ path: "again", kind: "added" }])
    await dispatch({ type: "checkpoint.rollback", threadId, checkpointId: `${threadId}:checkpoint:0` })
  }
  expect([git(after, "status", "--short"), existsSync(before)]).toEqual([" M kept.txt\n", false])
})
