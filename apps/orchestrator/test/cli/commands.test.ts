import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { prepare, typing } from "./inProcess.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

it.scopedLive("asks for an approval until the answer is clear, and takes the end of input for a no", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    const accepted = yield* run("send t approve", typing("", "sure?", "y"))
    expect(accepted).toMatchObject({ code: 0, out: '{"decision":"accept"}\n' })
    expect(accepted.err).toContain("The agent wants to run a command:\n  rm -r build\n")
    expect((yield* run("send t approve", typing())).out).toBe('{"decision":"decline"}\n')
    expect((yield* run("send t question", typing("7", "2"))).out).toBe('{"answers":{"db":["Redis"]}}\n')
  }),
)

it.scopedLive("stops asking once another client has answered", () =>
  Effect.gen(function* () {
    const { api, run } = yield* prepare
    const asked = yield* Deferred.make<void>()
    const pondering = () => Effect.zipRight(Deferred.succeed(asked, undefined), Effect.never)
    const sending = yield* Effect.fork(run("send t approve", pondering))
    yield* Deferred.await(asked)
    expect((yield* run("show t")).out).toMatch(/t:1 \(waiting\).*rm -r build/s)

    for (const { id } of (yield* api["requests.list"]({})).requests) {
      yield* api.dispatch({ type: "request.respond", commandId: id, threadId: "t", requestId: id, decision: "accept" })
    }
    expect(yield* Fiber.join(sending)).toMatchObject({ code: 0, out: '{"decision":"accept"}\n' })
  }),
)

it.scopedLive("fails with the run's own error", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    expect(yield* run("send t fail")).toEqual({ code: 1, out: "", err: "error: t:1 failed. Try again at noon.\n" })
    expect(JSON.parse((yield* run("send t fail --json")).err)._tag).toBe("ProviderRateLimited")
  }),
)

it.scopedLive("previews, keeps, restores and forces files in a rollback", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    const notes = join(folder, "notes.txt")
    const after = (line: string) => Effect.map(run(line), ({ code }) => [code, readFileSync(notes, "utf8")])
    yield* run("send t one")
    yield* run("send t two")

    expect((yield* run("rollback t 1 --preview")).out).toBe(
      "Would move t from t:2 to t:1 and change 1 file:\n  edit notes.txt\n",
    )
    expect(yield* after("rollback t 1 --keep-files")).toEqual([0, "two"])
    expect(yield* after("rollback t 1")).toEqual([0, "one"])
    writeFileSync(notes, "mine")
    expect(yield* after("rollback t 2")).toEqual([1, "mine"])
    expect(yield* after("rollback t --force 2")).toEqual([0, "two"])
  }),
)

it.scopedLive("prints the command that brings back what a forced rollback overwrote", () =>
  Effect.gen(function* () {
    const { run, folder } = yield* prepare
    const notes = join(folder, "notes.txt")
    const follow = (out: string, lead: string) => run(out.split(`${lead}: heddle `)[1]?.trim() ?? "")
    yield* run("send t one")
    yield* run("send t two")
    expect((yield* run("saved t")).err).toBe("t has no saved files.\n")
    writeFileSync(notes, "mine")

    const forced = yield* run("rollback t 1 --force")
    expect((yield* run("saved t")).out).toMatch(/^\d+ {2}overwritten by a rollback .*\n {2}notes.txt\n$/)
    const restored = yield* follow(forced.out, "To bring it back")
    expect(readFileSync(notes, "utf8")).toBe("mine")
    expect((yield* follow(forced.out, "To bring it back")).out).toContain("already")
    yield* follow(restored.out, "To undo")
    expect(readFileSync(notes, "utf8")).toBe("one")

    expect((yield* run("rollback t 2 --force")).out).not.toContain("heddle saved")
    expect((yield* follow(forced.out, "To bring it back")).err).toContain('Something else has changed "notes.txt"')
    expect((yield* run("saved t 1")).err).toContain("no saved files 1. `heddle saved t` lists them.")
    expect((yield* run("saved t 1 --json")).err).toContain('"_tag":"SavedFilesNotFound"')
    expect([(yield* run("saved t x")).code, (yield* run("saved t --force")).code]).toEqual([2, 2])
  }),
)

it.scopedLive("says what it could not find, and lists the candidates of an ambiguous name", () =>
  Effect.gen(function* () {
    const { run } = yield* prepare
    yield* run("new --id abc --title First")
    yield* run("fork First --id abd")
    expect((yield* run("show ab")).err).toMatch(/"ab" fits 2 threads.*\n {2}abd {2}First \(fork\)\n {2}abc {2}First\n$/)
    expect((yield* run("show nope")).err).toContain('No thread has the id or title "nope"')
    expect((yield* run("fork t 9")).err).toContain("There is no run t:9")
    yield* run("send abc hello")
    expect((yield* run("rollback t abc:1")).err).toMatch(
      /^error: "abc:1" is not [^.]+\.\n`heddle tree THREAD`[^\n]+\n$/,
    )
    expect((yield* run("send t hi --attach gone.png")).err).toContain("Cannot attach gone.png: no such file")
  }),
)

it.scopedLive("passes settings and attachments on", () =>
  Effect.gen(function* () {
    const { api, run, folder } = yield* prepare
    const image = join(folder, "shot.PNG")
    writeFileSync(image, PIXEL, "base64")
    yield* run("new --id s --model big --effort low --mode full-access --plan --instructions Terse")
    yield* run(`send s --attach ${image} look --effort high`)
    yield* run("update s --no-plan --archive")

    const { thread, turnItems } = yield* api["thread.get"]({ threadId: "s" })
    expect(thread).toMatchObject({
      modelSelection: { instanceId: "puppet", model: "big", options: { effort: "high" } },
      runtimeMode: "full-access",
      interactionMode: "default",
      instructions: "Terse",
      archived: true,
    })
    expect(turnItems[0]).toMatchObject({ text: "look", attachments: [{ name: "shot.PNG", mimeType: "image/png" }] })
    expect((yield* run("list")).out.match(/^\w+/gm)).toEqual(["ID", "t"])
  }),
)
