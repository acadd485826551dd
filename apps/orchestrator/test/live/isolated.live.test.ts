import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { runIdFor } from "@heddle/contracts"
import { assertSameView, claudeAgent, codexAgent } from "@heddle/testkit"
import { expect, it } from "vitest"
import { scratchFolder } from "../cli/binary.ts"
import { serveAgent } from "./server.ts"

const notesIn = (folder: string): string => readFileSync(join(folder, "notes.txt"), "utf8")

it.each([codexAgent, claudeAgent])("$name: the native fork follows an isolated fork to its folder", async (agent) => {
  const folder = scratchFolder()
  writeFileSync(join(folder, "notes.txt"), "start\n")
  const server = await serveAgent(agent)
  await server.dispatch({
    type: "thread.create",
    threadId: "source",
    modelSelection: { instanceId: agent.instanceId },
    runtimeMode: "full-access",
    worktreePath: folder,
  })
  const append = async (threadId: string, word: string) => {
    const projection = await server.send(threadId, `!shell echo ${word} >> notes.txt`)
    expect(projection.runs.at(-1)).toMatchObject({ status: "completed", error: null })
    assertSameView(server.model.requests, projection.visibleTurnItems)
    return projection
  }
  await append("source", "one")
  await append("source", "two")

  await server.dispatch({
    type: "thread.fork",
    sourceThreadId: "source",
    targetThreadId: "fork",
    sourcePoint: { type: "run", runId: runIdFor("source", 1) },
    workspace: "isolated",
  })
  const { thread, contextTransfers } = await append("fork", "three")
  expect(contextTransfers).toMatchObject([{ type: "fork", resolution: { strategy: "native_fork" } }])
  expect([notesIn(folder), notesIn(thread.worktreePath)]).toEqual(["start\none\ntwo\n", "start\none\nthree\n"])

  // A resumed session must not go back to the folder in which its history began.
  await server.restart("SIGTERM")
  await append("fork", "four")
  await append("source", "five")
  expect(notesIn(folder)).toBe("start\none\ntwo\nfive\n")
  expect(notesIn(thread.worktreePath)).toBe("start\none\nthree\nfour\n")
})
