import { tokenUsage } from "@heddle/contracts"
import type { TracedRun } from "@heddle/core"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { exportDocument } from "../../src/export/document.ts"

/** Exports one turn of so many calls. Gives how often its rows and reports were looked at, at most in one go. */
const exportTurn = async (calls: number, format: "atif" | "snapshot") => {
  let [looks, most] = [0, 0]
  const counted = <A extends object>(value: A): A =>
    new Proxy(value, {
      get: (target, key) => {
        most = Math.max(most, ++looks)
        return Reflect.get(target, key)
      },
    })
  const indexes = [...Array(calls).keys()]
  const run: TracedRun = {
    ...{ id: "t:run:1", inherited: false, kind: "turn", outcome: "completed", error: null, modelSelection: null },
    rows: indexes.map((position) => {
      const call = { type: "tool_call", name: "ls", input: {}, output: "" }
      const item = { id: `t:run:1:item:${position}`, runId: "t:run:1", status: "completed", ...call }
      return counted({ position, item, at: "", added: 3 * position, finished: 3 * position + 1 })
    }),
    usage: indexes.map((at) => counted({ usage: tokenUsage({ input: 1 }), costPicoUsd: null, sequence: 3 * at + 2 })),
  }
  const source = {
    thread: { id: "t", settings: { modelSelection: {} } },
    history: { length: Effect.succeed(0) },
    conversation: Effect.succeed(null),
    trace: () => Effect.succeed([run]),
  }
  let turn = setImmediate(function tick() {
    looks = 0
    turn = setImmediate(tick)
  })
  const document = await Effect.runPromise(exportDocument(source, { threadId: "t", format }))
  clearImmediate(turn)
  return { document, most }
}

it.each(["atif", "snapshot"] as const)(
  "%s of a huge turn looks at each row only a few times in one go",
  async (format) => {
    const calls = 1000
    const { document, most } = await exportTurn(calls, format)
    expect(document.steps ?? document.messages).toHaveLength(format === "atif" ? calls : 2 * calls)
    expect(most).toBeLessThan(12 * calls)
  },
)
