import { readdirSync } from "node:fs"
import { SUMMARY_PROMPT } from "@heddle/core"
import { claudeAgent, codexAgent, directedByPrompt, opencodeAgent } from "@heddle/testkit"
import { expect, it } from "vitest"
import { scratchFolder } from "../cli/binary.ts"
import { serveAgent } from "./server.ts"

it.each([codexAgent, claudeAgent, opencodeAgent])(
  "$name: a local compaction changes no file, even if the model tries to in a thread with full access",
  async (agent) => {
    const replies = [
      { type: "shell", command: "echo one > one.txt" },
      { type: "write", path: "two.txt", content: "two\n" },
    ]
    const server = await serveAgent(agent, (request) =>
      request.history.prompts.at(-1)?.startsWith(SUMMARY_PROMPT)
        ? { blocks: [replies.shift() ?? { type: "text", text: "So far." }] }
        : directedByPrompt(request),
    )
    const folder = scratchFolder()
    const settings = {
      modelSelection: { instanceId: agent.instanceId },
      runtimeMode: "full-access",
      worktreePath: folder,
    }
    await server.dispatch({ type: "thread.create", threadId: "t", ...settings })
    await server.send("t", "alpha")
    await server.dispatch({ type: "compact", threadId: "t", strategy: "local" })
    const { runs, turnItems } = await server.settled("t")

    expect(readdirSync(folder)).toEqual([])
    expect(replies).toEqual([])
    // The summary's session is the thread's first that must ask.
    const governed = agent === opencodeAgent ? [{ type: "notice", code: "governed_as_it_asks" }] : []
    const compaction = { type: "compaction", strategy: "local", summary: "So far." }
    expect(turnItems.slice(2)).toMatchObject([...governed, compaction])
    expect(runs.at(-1).tokenUsage.total).toBeGreaterThan(0)
  },
)
