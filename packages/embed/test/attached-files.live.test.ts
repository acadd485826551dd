import { claudeAgent, codexAgent, directedByPrompt, opencodeAgent, scriptedModel } from "@heddle/testkit"
import { expect, it } from "vitest"
import { inTest, modelAt, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const opening = (request) => {
  const { role, text } = request.history.messages.at(-1)
  const path = role === "user" ? /, at (\S+)/.exec(text)?.[1] : undefined
  if (path === undefined) return directedByPrompt(request)
  return { blocks: [{ type: "shell", command: `iconv -f latin1 -t utf8 ${path}` }] }
}

const settingsOf = async (agent) => {
  if (agent === undefined) return (await modelAt(opening)).direct
  const model = await inTest(scriptedModel([agent.dialect], opening))
  return (await inTest(agent.install({ home: scratchFolder(), modelUrl: model.url }))).config
}

it.each([
  { name: "the built-in agent", agent: undefined },
  { name: "Codex", agent: codexAgent },
  { name: "Claude Code", agent: claudeAgent },
  { name: "opencode", agent: opencodeAgent },
])("lets $name open a Latin-1 attachment", async ({ agent }) => {
  const { create, dispatch, settled } = await opened({ providers: { agent: await settingsOf(agent) } })
  await create("t", "agent", { runtimeMode: "full-access" })
  const attachments = [{ name: "people 2026.csv", mimeType: "text/csv", data: btoa("Zoë") }]
  await dispatch({ type: "message.dispatch", threadId: "t", text: "Who?", attachments })
  expect((await settled("t")).turnItems.find(({ type }) => type === "tool_call").output).toContain("Zoë")
})
