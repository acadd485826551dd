import { claudeAgent, promptsOf } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { scratchFolder } from "../../../../apps/orchestrator/test/cli/binary.ts"
import { resume } from "../../../testkit/test/sessions/outside.ts"
import { startCluster } from "./cluster.ts"
import { startModel } from "./model.ts"
import { until } from "./waiting.ts"

it("has a thread's own runner take in a person's turns, also for a fork that falls to another", async () => {
  const model = await startModel(undefined, claudeAgent.dialect)
  const install = (home: string) => Effect.runPromise(claudeAgent.install({ home, modelUrl: model.url }))
  const cluster = await startCluster({ size: 2, providers: async (home) => ({ claude: (await install(home)).config }) })
  const [owner, other] = cluster.runners
  const cwd = scratchFolder()
  const sourceThreadId = await cluster.threadOn(owner, { modelSelection: { instanceId: "claude" }, worktreePath: cwd })
  const source = cluster.through(other, sourceThreadId)
  const { nativeId } = (await source.send("one")).providerThreads[0].nativeThreadRef

  const prompts = ["one"]
  const fork = await until("a fork falls to the other runner", async () => {
    const text = `outside-${prompts.length}`
    await resume(claudeAgent, await install(owner.home), { nativeId, cwd, text })
    prompts.push(text)
    await cluster.dispatch(other, { type: "thread.fork", sourceThreadId, targetThreadId: text })
    return (await cluster.ownerOf(text)) === other && cluster.through(other, text)
  })

  for (const thread of [fork, source]) {
    expect(promptsOf((await thread.send("next")).visibleTurnItems)).toEqual([...prompts, "next"])
    expect(model.requests.at(-1).history.prompts).toEqual([...prompts, "next"])
  }

  await resume(claudeAgent, await install(owner.home), { nativeId, cwd, text: "last" })
  const { visibleTurnItems } = await other.call("thread.get", { threadId: sourceThreadId })
  expect(promptsOf(visibleTurnItems).at(-1)).toBe("last")
  await cluster.verify()
})
