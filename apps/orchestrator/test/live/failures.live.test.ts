import { execFileSync } from "node:child_process"
import { assertSameView, claudeAgent, codexAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { serveAgent } from "./server.ts"

const descendantsOf = (ancestor: number): ReadonlyArray<number> => {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n")
  const parents = table.map((line) => line.trim().split(/\s+/).map(Number))
  const below = (pid: number): Array<number> =>
    parents.flatMap(([child, parent]) => (parent === pid ? [child, ...below(child)] : []))
  return below(ancestor)
}

describe.each([codexAgent, claudeAgent])("$name through the server", (agent) => {
  const withThread = async () => {
    const server = await serveAgent(agent)
    await server.dispatch({ type: "thread.create", threadId: "t", modelSelection: { instanceId: agent.instanceId } })
    await server.send("t", "alpha")
    const goesOn = async () => {
      const { runs, visibleTurnItems, contextTransfers } = await server.send("t", "gamma")
      expect(runs.at(-1).status).toBe("completed")
      assertSameView(server.model.requests, visibleTurnItems)
      return contextTransfers.map(({ resolution }) => resolution.strategy)
    }
    return { server, goesOn }
  }

  it("fails a run when the binary is missing, and tells the model its prompt later", async () => {
    const { server, goesOn } = await withThread()
    await server.restart("SIGTERM", { command: `${server.heddle.home}/no-such-program` })
    const { runs } = await server.send("t", "beta")
    expect(runs[1]).toMatchObject({
      status: "failed",
      error: { _tag: "ProviderNotInstalled", message: expect.stringContaining("no-such-program") },
    })

    await server.restart("SIGTERM")
    expect(await goesOn()).toEqual(["delta_context"])
  })

  it("fails a run when the agent's process dies, and goes on with a new one", async () => {
    const { server, goesOn } = await withThread()
    await server.dispatch({ type: "message.dispatch", threadId: "t", text: "!hold beta" })
    await Effect.runPromise(server.model.held)
    for (const pid of descendantsOf(server.pid())) process.kill(pid, "SIGKILL")

    expect((await server.settled("t")).runs[1]).toMatchObject({ status: "failed", error: { _tag: "ProviderExited" } })
    expect(await goesOn()).toEqual(["delta_context"])
  })

  it("interrupts a run at shutdown, and starts the queued one at the next start", async () => {
    const { server } = await withThread()
    await server.dispatch({ type: "message.dispatch", threadId: "t", text: "!hold beta" })
    await server.dispatch({ type: "message.dispatch", threadId: "t", text: "gamma" })
    await Effect.runPromise(server.model.held)
    await server.restart("SIGTERM")

    const { runs, visibleTurnItems } = await server.settled("t")
    expect(runs.map(({ status }) => status)).toEqual(["completed", "interrupted", "completed"])
    expect(visibleTurnItems.map(({ item }) => item)).toContainEqual(expect.objectContaining({ code: "shut_down" }))
    assertSameView(server.model.requests, visibleTurnItems)
  })
})
