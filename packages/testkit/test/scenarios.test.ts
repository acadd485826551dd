import { mkdirSync, readdirSync, readFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { removeFolder, runReplay, scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { cases, transcripts } from "./scenarios/index.ts"

for (const { scenario, agent, title, file } of cases) {
  it.scopedLive(title, () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const replay = Effect.suspend(() => {
        removeFolder(root)
        mkdirSync(root)
        return runReplay(scenario, agent, readFileSync(file, "utf8"), root)
      })
      const log = yield* replay
      expect(log).toContain('"run.ended"')
      expect(yield* replay, "a second replay writes the same log, byte for byte").toBe(log)
    }),
  )
}

it("has no transcript without a scenario", () => {
  const recorded = readdirSync(transcripts, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".ndjson"),
  )
  expect(recorded.map((name) => `${transcripts}/${name}`).sort()).toEqual(cases.map(({ file }) => file).sort())
})
