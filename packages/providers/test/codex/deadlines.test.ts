import { assert, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import { onTestFinished, vi } from "vitest"
import { makeRpcClient } from "../../src/codex/rpc.ts"
import { codexTransport } from "../../src/codex/transport.ts"

/** Stands in for a Codex that answers `ping`, and drops every other frame. */
const DROPS_FRAMES = `readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line)
  if (method === "ping") console.log(JSON.stringify({ id, result: "pong" }))
})`

for (const method of ["turn/start", "thread/inject_items", "thread/compact/start", "thread/start", "thread/fork"]) {
  it.scoped(`fails a ${method} that gets no answer, and keeps the process for other threads`, () =>
    Effect.gen(function* () {
      const transport = codexTransport({ command: process.execPath, args: ["-e", DROPS_FRAMES], env: {} })
      const rpc = yield* Effect.flatMap(transport.connect, makeRpcClient)
      const ping = rpc.call("ping", {}, Schema.String)
      vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] })
      onTestFinished(() => void vi.useRealTimers())

      const dropped = yield* Effect.fork(Effect.flip(rpc.call(method, {}, Schema.Unknown)))
      yield* ping
      vi.runAllTimers()
      const error = yield* Fiber.join(dropped)
      assert.strictEqual(error._tag, "ProviderStalled")
      assert.include(error.message, method)
      assert.strictEqual(yield* ping, "pong")
    }),
  )
}
