import { mkdirSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { it } from "@effect/vitest"
import { runLive } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { cases, projectRoot } from "./scenarios/index.ts"

for (const { scenario, agent, title, file } of cases) {
  it.live(title, () =>
    Effect.gen(function* () {
      const transcript = yield* runLive(scenario, agent, { project: projectRoot })
      if (process.env.HEDDLE_RECORD !== "1") return
      mkdirSync(dirname(file), { recursive: true })
      writeFileSync(file, transcript)
    }),
  )
}
