import { defineConfig } from "vitest/config"
import { LongFirst } from "./test/sequencer.ts"
import projects from "./vitest.workspace.ts"

// Loading Effect and the engine takes longer than most files' tests do, so a project's files share their workers.
export default defineConfig({
  test: {
    projects,
    minWorkers: 1,
    maxWorkers: 2,
    sequence: { sequencer: LongFirst },
    poolOptions: { forks: { isolate: false } },
  },
})
