import { appendFileSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { followRollouts } from "../../src/codex/rollout/follow.ts"
import { unreportedItem } from "../../src/codex/unreported.ts"

const line = (payload: object) => `${JSON.stringify({ type: "response_item", payload })}\n`
const call = (call_id: string) => line({ type: "function_call", call_id, name: "exec_command", arguments: "{}" })
const result = (call_id: string) => line({ type: "function_call_output", call_id, output: "né" })

const startTurn = () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-rollout-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const path = join(folder, "rollout.jsonl")
  const rollouts = followRollouts()
  rollouts.missingBefore({ id: 1, result: { thread: { id: "t", path } } })
  rollouts.sent({ method: "turn/start", params: { threadId: "t" } })
  const receive = (method: string, params: object) =>
    rollouts.missingBefore({ method, params: { threadId: "t", ...params } }).map((frame) => frame.params)
  return {
    write: (...parts: ReadonlyArray<string>) => appendFileSync(path, parts.join("")),
    started: (id: string) => receive("item/started", { turnId: "turn", item: { id } }),
    completed: () => receive("turn/completed", { turn: { id: "turn" } }),
  }
}

it("takes no call for unreported because the file is ahead of the frames", () => {
  const turn = startTurn()
  turn.write(...["refused", "a", "b"].flatMap((id) => [call(id), result(id)]))
  expect(turn.started("a")).toMatchObject([{ call: { id: "refused" } }])
  expect([...turn.started("b"), ...turn.completed()]).toEqual([])
})

it("waits for a file that is missing or half written, and ends with the calls that have no result", () => {
  const turn = startTurn()
  expect(turn.started("prompt")).toEqual([])
  turn.write(call("a"), result("a").slice(0, -4))
  expect(turn.started("reply")).toEqual([])
  turn.write(result("a").slice(-4), call("b"))
  expect(turn.completed()).toMatchObject([{ call: { id: "a", output: "né" } }, { call: { id: "b" } }])
})

it.each([
  [undefined, "interrupted"],
  ["Wall time: 0.1 seconds\naborted by user", "interrupted"],
  ["apply_patch verification failed: no such file", "failed"],
  ["Script completed\nOutput:\nrejected\nProcess exited with code 1", "completed"],
])("reads the result %j as %s", (output, status) => {
  expect(unreportedItem({ id: "c", name: "exec", input: "", output }, "/repo").status).toBe(status)
})
