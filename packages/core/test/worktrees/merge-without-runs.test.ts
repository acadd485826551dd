import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { startProject } from "./project.ts"

it.scoped("says why a fork's hand edits cannot be merged before its first run, and merges them after it", () =>
  Effect.gen(function* () {
    const { main, isolate, merge, edit } = yield* startProject()
    const fork = yield* isolate("fork")
    fork.write({ mine: "by hand" })
    expect((yield* Effect.flip(merge("fork"))).message).toContain("has changed files, but no run")

    yield* Effect.zipRight(edit(fork, {}), merge("fork"))
    expect(main.read("mine")).toBe("by hand")
  }),
)
