import { readdirSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { FORKS, fakeProvider, LOADS, lastRunOf, withFake } from "./fake.ts"

const toldFromLog = expect.stringMatching(/^<earlier-conversation>.*"alpha".*<\/earlier-conversation>\nbeta$/s)

it.scopedLive("loads a session where it cannot resume one, and records nothing of the replay", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({ offers: LOADS })
    const thread = yield* heddle.thread(["alpha"])
    yield* heddle.steps({ type: "restart" })
    yield* thread.send("beta")
    expect(yield* lastRunOf(thread)).toMatchObject({ items: [{ text: "alpha | beta" }], transfer: undefined })
  }),
)

it.scopedLive("tells the history from the log to an agent that reopens nothing", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({})
    const thread = yield* heddle.thread(["alpha"])
    yield* heddle.steps({ type: "restart" })
    yield* thread.send("beta")
    const { items, transfer } = yield* lastRunOf(thread)
    expect(items.at(-1).text).toEqual(toldFromLog)
    expect(transfer.strategy).toBe("portable_context")
  }),
)

it.scopedLive("forks from the log where the agent cannot fork, and says why", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({ offers: LOADS })
    const fork = yield* (yield* heddle.thread(["alpha"])).fork()
    yield* fork.send("beta")
    const { items, transfer } = yield* lastRunOf(fork)
    expect(items.at(-1).text).toEqual(toldFromLog)
    expect(transfer).toMatchObject({ strategy: "portable_context", reason: expect.stringContaining("cannot fork") })
  }),
)

it.scopedLive("refuses a fork whose source has gone on, or that is in another folder", () =>
  Effect.gen(function* () {
    const provider = yield* fakeProvider({ offers: FORKS })
    const settings = { cwd: "/", model: null, effort: null, instructions: null, interactionMode: "default" }
    const quiet = () => Effect.void
    const run = { start: quiet, delta: quiet, finish: quiet, heartbeat: Effect.void, interrupted: Effect.never }
    const source = yield* provider.open({ way: "new" }, settings)
    const { position } = yield* source.turn({ text: "alpha", images: [] }, run)
    const origin = { way: "fork", cursor: { nativeId: source.nativeId, position } }

    expect((yield* provider.open(origin, settings)).nativeId).not.toBe(source.nativeId)
    const elsewhere = yield* Effect.flip(provider.open(origin, { ...settings, cwd: "/elsewhere" }))
    expect(elsewhere).toMatchObject({ _tag: "HistoryUnavailable", message: expect.stringContaining("another folder") })

    yield* source.turn({ text: "beta", images: [] }, run)
    const late = yield* Effect.flip(provider.open(origin, settings))
    expect(late).toMatchObject({ _tag: "HistoryUnavailable", message: expect.stringContaining("has gone on") })
  }),
)

it.scopedLive("compacts by an advertised command, also when the history must be handed over first", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({ offers: LOADS, commands: ["compact"] })
    const fork = yield* (yield* heddle.thread(["alpha"])).fork()
    yield* fork.compact
    const { items } = yield* lastRunOf(fork)
    expect(items.filter(({ type }) => type !== "handoff")).toMatchObject([
      { type: "compaction", trigger: "manual", strategy: "native", summary: "the gist", status: "completed" },
    ])
    yield* fork.send("beta")
    expect((yield* lastRunOf(fork)).items).toMatchObject([{ text: "the gist | beta" }])
  }),
)

it.scopedLive("compacts locally where the agent has no command, also first thing after a restart", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({ offers: LOADS })
    const thread = yield* heddle.thread(["alpha"])
    yield* heddle.steps({ type: "restart" })
    yield* thread.compact
    expect(yield* lastRunOf(thread)).toMatchObject({
      status: "completed",
      items: [{ type: "compaction", strategy: "local", summary: expect.stringContaining("alpha") }],
    })
  }),
)

it.scopedLive("shows a compaction that the agent made by itself", () =>
  Effect.gen(function* () {
    const heddle = yield* withFake({ offers: LOADS })
    const { items } = yield* lastRunOf(yield* heddle.thread(["!overflow"]))
    expect(items[0]).toMatchObject({ type: "compaction", trigger: "auto", summary: "the gist" })
  }),
)

it.scopedLive.each([
  { does: "removes", offers: { sessionCapabilities: { delete: {} } }, left: 0 },
  { does: "leaves", offers: {}, left: 1 },
])("$does a deleted thread's session where the agent offers $offers", ({ offers, left }) =>
  Effect.gen(function* () {
    const folder = yield* scratchFolder
    const heddle = yield* withFake({ offers, folder })
    const { id } = yield* heddle.thread(["alpha"])
    yield* heddle.dispatch({ type: "thread.delete", threadId: id })
    expect(readdirSync(folder)).toHaveLength(left)
  }),
)
