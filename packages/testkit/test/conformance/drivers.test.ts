import { agentProvider } from "@heddle/agent"
import { anthropicApi } from "@heddle/agent/anthropic"
import { openaiApi } from "@heddle/agent/openai"
import { makeCatalogue } from "@heddle/agent/pricing"
import { echoProvider } from "@heddle/providers/echo"
import { describe, it } from "vitest"
import { modelEndpoints } from "../../src/model/api/index.ts"
import { providerConformance } from "../../src/public.ts"
import { stateless, withSessions } from "./definitions.ts"

const builtIn = (driver, makeApi, transport) => ({
  model: "claude-sonnet-5-5",
  callsTools: true,
  countsContext: true,
  create: ({ model }) => {
    const endpoints = modelEndpoints(model.url)
    const api = makeApi({ ...endpoints[transport], env: endpoints.env })
    return agentProvider({ instanceId: driver, driver, api, catalogue: makeCatalogue(api), env: {} })
  },
})

const subjects = {
  "the built-in agent on anthropic": builtIn("anthropic", anthropicApi, "direct"),
  "the built-in agent on openai": builtIn("openai", openaiApi, "openai"),
  "the built-in agent on the Responses API": builtIn("openai", openaiApi, "responses"),
  echo: { create: () => echoProvider, callsModel: false },
  "a stateless definition": { create: stateless },
  "a definition with sessions": { create: withSessions },
}

describe.each(Object.entries(subjects))("%s", (_title, subject) => {
  for (const { name, run } of providerConformance(subject)) it(name, (test) => run(test))
})
