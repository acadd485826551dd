import { fileURLToPath } from "node:url"
import { compactions } from "./compactions.ts"
import { failures } from "./failures.ts"
import { forks } from "./forks.ts"
import { rollbacks } from "./rollbacks.ts"
import { turns } from "./turns.ts"

export const projectRoot = fileURLToPath(new URL("../../../..", import.meta.url)).replace(/\/$/, "")

export const transcripts = `${projectRoot}/fixtures/transcripts`

/** Every scenario on each of its agents. */
export const cases = [...forks, ...rollbacks, ...compactions, ...turns, ...failures].flatMap((scenario) =>
  scenario.agents.map((agent) => ({
    scenario,
    agent,
    title: `${agent.name}: ${scenario.title}`,
    file: `${transcripts}/${scenario.name}/${agent.name}.ndjson`,
  })),
)
