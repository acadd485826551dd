import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { acpTransport } from "../src/acp/index.ts"
import { codexTransport } from "../src/codex/index.ts"

const running = (script: string) => ({ command: process.execPath, args: ["-e", script], env: {} })

const transports = Object.entries({ codexTransport, acpTransport }).map(([name, transport]) => ({ name, transport }))

it.scopedLive.each(transports)("$name delivers every frame, and then says how the program ended", ({ transport }) =>
  Effect.gen(function* () {
    const script = String.raw`process.stdout.write('{"method":"a\u2028b"}\r\n\n{"method":"last"}')
      console.error("\x1b[31mout of cheese\x1b[0m")
      process.exitCode = 3`
    const { frames } = yield* transport(running(script)).connect
    expect([...(yield* Stream.runCollect(Stream.either(frames)))]).toMatchObject([
      { right: { method: "a\u2028b" } },
      { right: { method: "last" } },
      { left: { _tag: "ProviderExited", message: expect.stringMatching(/code 3\..*output:\nout of cheese$/s) } },
    ])
  }),
)

it.scopedLive.each(transports)("$name ends a program that has closed its output", ({ transport }) =>
  Effect.gen(function* () {
    const { frames } = yield* transport(running("fs.closeSync(1); setInterval(() => {}, 1000)")).connect
    expect((yield* Effect.flip(Stream.runDrain(frames))).message).toContain("was ended by SIGTERM")
  }),
)

it.scopedLive("answers each line of an ACP agent that is no message", () =>
  Effect.gen(function* () {
    const script = String.raw`console.log("banner\n\n[]\n7")
      readline.createInterface({ input: process.stdin }).on("line", console.log)`
    const { frames } = yield* acpTransport(running(script)).connect
    expect([...(yield* Stream.runCollect(Stream.take(frames, 3)))]).toMatchObject([
      { jsonrpc: "2.0", id: null, error: { code: -32700 } },
      { jsonrpc: "2.0", id: null, error: { code: -32600, message: expect.stringContaining("batches") } },
      { jsonrpc: "2.0", id: null, error: { code: -32600, data: 7 } },
    ])
  }),
)
