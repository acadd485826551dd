import { claudeAgent, codexAgent, codexDefaultAgent, geminiAgent, opencodeAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { describe, it } from "vitest"
import { LONG_TEST_MS } from "../../../test/patience.ts"
import { conformanceIn } from "../src/conformance/suite.ts"
import { providerWithOutside, resume } from "./sessions/outside.ts"

describe.each([codexAgent, codexDefaultAgent, claudeAgent, opencodeAgent, geminiAgent])("$name", (agent) => {
  const install = ({ model, folder }) => agent.install({ home: folder, modelUrl: model.url })
  const cases = conformanceIn([agent.dialect], {
    // An agent starts a process for each session, which takes seconds. Half the test's limit leaves time to clean up.
    timeoutMs: LONG_TEST_MS / 2,
    callsTools: true,
    addPromptHook: agent.addPromptHook && (({ folder }, command) => agent.addPromptHook(folder, command)),
    hidesHookReason: agent.hidesHookReason,
    countsContext: true,
    create: (context) => Effect.flatMap(install(context), (installed) => providerWithOutside(agent, installed)),
    continueOutside: async (context, turn) => resume(agent, await Effect.runPromise(install(context)), turn),
    forgetSessions: (context) =>
      Effect.runPromise(Effect.flatMap(install(context), ({ forgetSessions }) => forgetSessions)),
  })
  for (const { name, run } of cases) it(name, (test) => run(test))
})
