import { randomUUID } from "node:crypto"
import { engineLayer, Heddle } from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Scope from "effect/Scope"
import { expect, it, onTestFinished } from "vitest"
import { makeAccess } from "../../src/server/access.ts"
import { exposeApi } from "../../src/server/api.ts"
import { announce } from "../../src/server/discovery.ts"
import { listen } from "../../src/server/listener.ts"
import { ensureStoredToken } from "../../src/server/token.ts"
import { installation } from "./binary.ts"
import { puppet } from "./puppet.ts"

/** The binary, with no terminal, against a server in this process whose agent the test controls. */
const prepare = async () => {
  const heddle = installation()
  const { data } = heddle
  const release = Effect.unsafeMakeLatch()
  const scope = Effect.runSync(Scope.make())
  const stopServer = () => Effect.runPromise(Effect.zipRight(release.open, Scope.close(scope, Exit.void)))
  onTestFinished(stopServer)

  await Effect.gen(function* () {
    const host = "127.0.0.1"
    const identity = randomUUID()
    const listener = yield* listen(host, 0)
    const api = Context.get(yield* Layer.build(engineLayer({ data, providers: [puppet(release.await)] })), Heddle)
    const access = makeAccess({ token: yield* ensureStoredToken(data), host, address: host, allowed: undefined })
    yield* exposeApi({ api, listener, access, identity })
    const url = `http://${host}:${listener.address.port}`
    yield* announce(data, { url, pid: process.pid, identity, tokenSource: "file" })
    const modelSelection = { instanceId: "puppet" }
    yield* api.dispatch({ type: "thread.create", commandId: "c", threadId: "t", modelSelection })
  }).pipe(Scope.extend(scope), Logger.withMinimumLogLevel(LogLevel.None), Effect.runPromise)

  const working = async (prompt: string) => {
    const sending = heddle.launch("send", "t", prompt)
    await sending.saw("out", "working")
    return sending
  }
  return { ...heddle, working, stopServer }
}

it("declines approvals and questions aloud", async () => {
  const { run } = await prepare()
  for (const [prompt, asked] of [
    ["approve", "rm -r build"],
    ["question", "Which one?"],
  ] as const) {
    const { out, err } = await run("send", "t", prompt)
    expect(out).toBe('{"decision":"decline"}\n')
    expect(err).toMatch(new RegExp(`${asked}.*Declined, as there is no terminal`, "s"))
  }
})

it("interrupts the run on Ctrl-C and waits for its end", async () => {
  const { working, ok } = await prepare()
  const sending = await working("wait")
  sending.child.kill("SIGINT")
  expect(await sending.finished).toMatchObject({
    code: 130,
    out: "working\n",
    err: expect.stringContaining("t:1 was interrupted"),
  })
  expect(await ok("show", "t")).toContain("t:1 (interrupted)")
})

it("leaves on a second Ctrl-C while the run is still ending", async () => {
  const { working } = await prepare()
  const sending = await working("stubborn")
  sending.child.kill("SIGINT")
  await sending.saw("err", "Ctrl-C again")
  sending.child.kill("SIGINT")
  expect(await sending.finished).toMatchObject({ code: 130, err: expect.not.stringContaining("was interrupted") })
})

it("cancels only its own run when Ctrl-C comes while that is queued", async () => {
  const { working, launch, ok } = await prepare()
  const first = await working("wait")
  const second = launch("send", "t", "later")
  await second.saw("err", "t:2 is queued behind t:1")
  second.child.kill("SIGINT")
  expect((await second.finished).err).toContain("t:2 was cancelled")
  expect(await ok("interrupt", "t")).toBe("Told t:1 to stop.\n")
  expect((await first.finished).code).toBe(130)
})

it("fails rather than hangs when the server goes away", async () => {
  const { working, stopServer } = await prepare()
  const sending = await working("wait")
  await stopServer()
  expect(await sending.finished).toMatchObject({ code: 1, err: expect.stringMatching(/^error: .*\n$/) })
})
