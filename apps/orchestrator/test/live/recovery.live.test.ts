import { existsSync } from "node:fs"
import { dirname } from "node:path"
import { assertSameView, codexAgent, geminiAgent } from "@heddle/testkit"
import { expect, it } from "vitest"
import { corruptSessions } from "./damage.ts"
import { serveAgent } from "./server.ts"

it("codex: a session file that was cut short is replaced from the log, on a fork and on a resume", async () => {
  const server = await serveAgent(codexAgent)
  const fork = (targetThreadId: string) => server.dispatch({ type: "thread.fork", sourceThreadId: "t", targetThreadId })
  const strategiesAfter = async (threadId: string, text: string) => {
    const { visibleTurnItems, contextTransfers } = await server.send(threadId, text)
    assertSameView(server.model.requests, visibleTurnItems)
    return contextTransfers.map(({ resolution }) => resolution.strategy)
  }
  await server.dispatch({ type: "thread.create", threadId: "t", modelSelection: { instanceId: "codex" } })
  await server.send("t", "alpha")
  await server.restart("SIGTERM")
  expect(await strategiesAfter("t", "beta")).toEqual([])
  await server.send("t", "!refuse server_error")
  await fork("intact")
  expect(await strategiesAfter("intact", "gamma")).toEqual(["native_fork"])

  await server.restart("SIGTERM", {}, () => corruptSessions(server.heddle.home, "codex", "truncate"))
  await fork("cut")
  expect(await strategiesAfter("cut", "delta")).toEqual(["portable_context"])
  expect(await strategiesAfter("t", "epsilon")).toEqual(["portable_context"])
})

it("gemini: the start after a kill removes the telemetry that was left behind", async () => {
  const server = await serveAgent(geminiAgent)
  const modelSelection = { instanceId: "gemini" }
  await server.dispatch({ type: "thread.create", threadId: "t", modelSelection, runtimeMode: "full-access" })
  const { turnItems } = await server.send("t", "!shell echo $GEMINI_TELEMETRY_OUTFILE")
  const file = turnItems.find(({ type }) => type === "tool_call").output
  await server.restart("SIGKILL", {}, () => expect(existsSync(file)).toBe(true))
  expect(existsSync(dirname(file))).toBe(false)
})
