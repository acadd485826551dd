import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { connect } from "./rig.ts"

const DISPATCHER = Symbol.for(`undici.globalDispatcher.${Number.parseInt(process.versions.undici, 10) >= 8 ? 2 : 1}`)

/** Makes Node's `fetch` give up on a silent server at once, in place of after 300 s. */
const impatientProcess = Effect.acquireRelease(
  Effect.promise(async () => {
    await fetch("data:,")
    const own = globalThis[DISPATCHER]
    globalThis[DISPATCHER] = new own.constructor({ headersTimeout: 1, bodyTimeout: 1 })
    return own
  }),
  (own) => Effect.sync(() => Reflect.set(globalThis, DISPATCHER, own)),
)

it.scopedLive.each(["openai", "direct"])("waits for a server on %s after Node's fetch would give up", (transport) =>
  Effect.gen(function* () {
    yield* impatientProcess
    const { model, send } = yield* connect(transport, () => ({ blocks: [{ type: "text", text: "late" }], hold: true }))
    const sending = yield* Effect.fork(send())
    yield* model.held

    // A plain request that began later has timed out, so the deadline of the first has passed too.
    const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "hello" }] })
    const plain = fetch(`${model.url}/v1/chat/completions`, { method: "POST", body }).then((reply) => reply.text())
    const { cause } = yield* Effect.promise(() => plain.catch((error) => error))
    expect(cause.code).toMatch(/UND_ERR_(HEADERS|BODY)_TIMEOUT/)

    yield* model.release
    expect((yield* Fiber.join(sending)).parts).toEqual([{ type: "text", text: "late" }])
  }),
)
