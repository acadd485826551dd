import { readdirSync } from "node:fs"
import { claudeAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { resume } from "../../../../packages/testkit/test/sessions/outside.ts"
import { scratchFolder } from "../cli/binary.ts"
import { serveAgent } from "./server.ts"

it("shows a person's turn at once, and keeps a session whose last turn the deleted thread never showed", async () => {
  const { heddle, model, dispatch, send } = await serveAgent(claudeAgent)
  const cwd = scratchFolder()
  const modelSelection = { instanceId: claudeAgent.instanceId }
  await dispatch({ type: "thread.create", threadId: "t", title: "The fix", worktreePath: cwd, modelSelection })
  const { nativeId } = (await send("t", "one")).providerThreads[0].nativeThreadRef
  const installed = await Effect.runPromise(claudeAgent.install({ home: heddle.home, modelUrl: model.url }))

  await resume(claudeAgent, installed, { nativeId, cwd, text: "shown" })
  expect.soft(await heddle.ok("show", "The fix")).toContain("re: shown")

  await resume(claudeAgent, installed, { nativeId, cwd, text: "never shown" })
  await heddle.ok("delete", "t", "--yes")
  expect(readdirSync(heddle.home, { recursive: true })).toContainEqual(expect.stringContaining(`${nativeId}.jsonl`))
})
