import { assert, it } from "@effect/vitest"
import type { JsonObject } from "@heddle/contracts"
import { type ProviderError, ProviderExited } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Mailbox from "effect/Mailbox"
import * as Schema from "effect/Schema"
import { makeRpcClient } from "../../src/codex/rpc.ts"

const connected = Effect.gen(function* () {
  const inbound = yield* Mailbox.make<JsonObject, ProviderError>()
  const outbound = yield* Mailbox.make<JsonObject>()
  const rpc = yield* makeRpcClient({ send: (frame) => outbound.offer(frame), frames: Mailbox.toStream(inbound) })
  return { rpc, inbound, outbound }
})

it.scoped("skips unknown notifications, and refuses every request that nobody will answer", () =>
  Effect.gen(function* () {
    const { rpc, inbound, outbound } = yield* connected
    const inbox = yield* rpc.listen("main")
    yield* inbound.offerAll([
      { method: "future/news", params: { threadId: "main" } },
      { id: 0, method: "future/question", params: { threadId: "main" } },
      { id: 1, method: "item/fileChange/requestApproval", params: { threadId: "stranger", itemId: "p" } },
      { method: "thread/closed", params: { threadId: "main" } },
    ])

    assert.nestedInclude(yield* outbound.take, { id: 0, "error.code": -32601 })
    assert.nestedInclude(yield* outbound.take, { id: 1, "error.code": -32601 })
    assert.strictEqual((yield* inbox.take).method, "thread/closed")
  }),
)

it.scoped("delivers what came before the process died, then fails every wait", () =>
  Effect.gen(function* () {
    const { rpc, inbound, outbound } = yield* connected
    const inbox = yield* rpc.listen("main")
    const call = Effect.flip(rpc.call("model/list", {}, Schema.Unknown))
    const waiting = yield* Effect.fork(call)
    yield* outbound.take
    const death = new ProviderExited({ message: "gone" })
    yield* inbound.offer({ method: "thread/closed", params: { threadId: "main" } })
    yield* inbound.fail(death)

    assert.deepStrictEqual([yield* Fiber.join(waiting), yield* call], [death, death])
    assert.strictEqual((yield* inbox.take).method, "thread/closed")
    assert.deepStrictEqual(yield* Effect.flip(inbox.take), death)
  }),
)
