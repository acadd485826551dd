import { mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { removeFolder, runReplay, scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { workspaceIn } from "../src/harness/harness.ts"
import { cases, transcripts } from "./scenarios/index.ts"

for (const { scenario, agent, title, file } of cases) {
  it.scopedLive(title, () =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      const workspace = workspaceIn(root)
      mkdirSync(workspace)
      const replay = Effect.suspend(() => {
        // The log says which folder a run worked in, so both replays get the very same one.
        for (const folder of [root, workspace]) {
          const paths = readdirSync(folder).map((name) => join(folder, name))
          for (const path of paths) if (path !== workspace) removeFolder(path)
        }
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
