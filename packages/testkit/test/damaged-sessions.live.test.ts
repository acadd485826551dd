/** Sessions of which the agent itself would read less than an import shows. The model must get the whole view. */
import { randomUUID } from "node:crypto"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { sessionReader } from "@heddle/interchange/import"
import { projectFolder } from "@heddle/providers/claude/records"
import {
  assertSameView,
  claudeAgent,
  directedByPrompt,
  scratchFolder,
  scriptedModel,
  testThread,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as LogLevel from "effect/LogLevel"
import { startHarness, workspaceIn } from "../src/harness/harness.ts"

const user = (id, parent, content = id, more = {}) => ({
  id,
  parent,
  type: "user",
  message: { role: "user", content },
  ...more,
})
const reply = (id, parent, content = [{ type: "text", text: `re: q${id.slice(1)}` }]) => {
  const usage = { input_tokens: 1, output_tokens: 1 }
  return {
    id,
    parent,
    type: "assistant",
    message: { id, role: "assistant", model: "claude-sonnet-5-5", content, usage },
  }
}
const link = (id, parent) => ({ id, parent, type: "progress", data: { type: "hook_progress" } })
const exchange = (n, parent) => [user(`q${n}`, parent), reply(`a${n}`, `q${n}`)]
const first = exchange(1, null)
const call = [
  user("q2", "a1"),
  reply("c2", "q2", [{ type: "tool_use", id: "toolu_1", name: "Bash", input: { command: "echo hi" } }]),
  link("hook", "c2"),
  user("r2", "c2", [{ type: "tool_result", tool_use_id: "toolu_1", content: "PRINTED" }]),
]

it.scopedLive.each([
  { shape: "a second root", lines: [...first, link("p", null), ...exchange(2, "p"), ...exchange(3, "a2")] },
  {
    shape: "no parents",
    lines: [1, 2, 3].flatMap((n) => exchange(n, null)).map((line) => ({ ...line, parent: null })),
  },
  { shape: "a lost parent", lines: [...first, ...exchange(2, "gone"), ...exchange(3, "a2")] },
  { shape: "a turn that hangs from a hook", lines: [...first, ...call, reply("a2", "r2"), ...exchange(3, "hook")] },
  { shape: "a result on a side branch", lines: [...first, ...call, reply("a2", "hook"), ...exchange(3, "a2")] },
  { shape: "lines written again", lines: [...first, ...exchange(2, "a1"), ...first, ...exchange(3, "a2")] },
])("a Claude Code session with $shape goes on with all that its thread shows", ({ lines }) =>
  Effect.gen(function* () {
    yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, LogLevel.Warning)
    const root = yield* scratchFolder
    const [home, cwd, sessionId] = [join(root, "home"), workspaceIn(root), randomUUID()]
    const project = join(home, ".claude", "projects", projectFolder(cwd))
    mkdirSync(project, { recursive: true })
    const uuids = new Map([[null, null], ...["gone", ...lines.map(({ id }) => id)].map((id) => [id, randomUUID()])])
    const path = join(project, `${sessionId}.jsonl`)
    const records = lines.map(({ id, parent, ...line }, at) => {
      const timestamp = new Date(Date.UTC(2026, 0, 1, 0, at))
      return {
        parentUuid: uuids.get(parent),
        isSidechain: false,
        ...line,
        uuid: uuids.get(id),
        timestamp,
        cwd,
        sessionId,
      }
    })
    writeFileSync(path, records.map((record) => `${JSON.stringify(record)}\n`).join(""))

    const model = yield* scriptedModel([claudeAgent.dialect], directedByPrompt)
    const { transport } = yield* claudeAgent.install({ home, modelUrl: model.url })
    const providers = Effect.map(claudeAgent.provider(transport), (provider) => ({
      providers: [provider],
      kill: Effect.void,
    }))
    const importer = Effect.succeed({ ...sessionReader({ environments: [] }), price: () => null })
    const heddle = yield* startHarness({ root, instanceId: claudeAgent.instanceId, providers, importer })
    yield* heddle.dispatch({ type: "thread.import", threadId: "t", path })
    const thread = testThread(heddle, "t")
    expect(yield* thread.send("next")).toMatchObject({ status: "completed" })
    expect(yield* thread.prompts).toEqual(["q1", "q2", "q3", "next"])
    assertSameView(model.requests, (yield* thread.get).visibleTurnItems)
    expect(JSON.stringify(model.requests.at(-1).body).includes("PRINTED")).toBe(lines.includes(call[3]))
  }),
)
