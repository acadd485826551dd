import { deepStrictEqual } from "node:assert"
import { type AgentOptions, agentProvider, type ModelApi, type TransportName } from "@heddle/agent"
import { anthropicApi } from "@heddle/agent/anthropic"
import { openaiApi } from "@heddle/agent/openai"
import { type ModelOverride, makeCatalogue } from "@heddle/agent/pricing"
import { echoProvider } from "@heddle/providers/echo"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as LogLevel from "effect/LogLevel"
import type * as Scope from "effect/Scope"
import { modelApiDialects, modelEndpoints } from "../model/api/index.ts"
import { directedByPrompt, type ModelReply, type Script } from "../model/script.ts"
import { type ModelOptions, type ScriptedModel, scriptedModel } from "../model/server.ts"
import { scratchFolder } from "../scratch.ts"
import { type Harness, startHarness } from "./harness.ts"

export interface BuiltInOptions extends Pick<AgentOptions, "tools" | "compaction" | "maxRetries">, ModelOptions {
  /** The instance that threads start on. Each transport is an instance of its own name. */
  readonly on?: TransportName
  readonly model?: string
  readonly models?: Readonly<Record<string, ModelOverride>>
  readonly script?: Script
  /** Whether the test sends prompts that the scripted model finds too long. Any other rejection fails it. */
  readonly overflows?: boolean
}

export interface BuiltInHarness extends Harness {
  readonly model: ScriptedModel
  /** Answers the next requests with these, ahead of the script. */
  readonly replies: (...replies: ReadonlyArray<ModelReply>) => void
}

const apisAt = (url: string): ReadonlyArray<ModelApi> => {
  const { direct, vertex, bedrock, openai, env } = modelEndpoints(url)
  return [
    ...[direct, vertex, bedrock].map((endpoint) => anthropicApi({ ...endpoint, env })),
    openaiApi({ ...openai, env }),
  ]
}

/** The engine with the built-in agent on all four transports, and `echo`, against one scripted model. */
export const withBuiltInAgent = (options: BuiltInOptions = {}): Effect.Effect<BuiltInHarness, never, Scope.Scope> =>
  Effect.gen(function* () {
    const {
      on = "direct",
      model: defaultModel = "claude-sonnet-5-5",
      script = directedByPrompt,
      tools,
      compaction,
      maxRetries,
    } = options
    yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, LogLevel.None)
    const queued: Array<ModelReply> = []
    const model = yield* scriptedModel(modelApiDialects, (request) => queued.shift() ?? script(request), options)
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        const unexpected = model.rejected.filter(({ reason }) => !(options.overflows && reason === "too_long"))
        deepStrictEqual(
          unexpected.map(({ message }) => message),
          [],
        )
      }),
    )

    const providers = Effect.sync(() => {
      const agents = apisAt(model.url).map((api) =>
        agentProvider({
          instanceId: api.transport,
          driver: api.transport === "openai" ? "openai" : "anthropic",
          api,
          catalogue: makeCatalogue(api, options.models),
          env: { PATH: process.env.PATH ?? "" },
          defaultModel,
          tools,
          compaction,
          maxRetries,
        }),
      )
      // It has no process to kill: closing the engine stops its requests.
      return { providers: [...agents, echoProvider], kill: Effect.void }
    })
    const harness = yield* startHarness({ root: yield* scratchFolder, instanceId: on, providers })
    return Object.assign(harness, {
      model,
      replies: (...replies: ReadonlyArray<ModelReply>) => void queued.push(...replies),
    })
  })
