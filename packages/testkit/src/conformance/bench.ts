import { mkdirSync, readdirSync } from "node:fs"
import { join } from "node:path"
import type { ModelSelection, ProviderCapabilities } from "@heddle/contracts"
import type { Provider } from "@heddle/core"
import { customProvider, isProviderDefinition } from "@heddle/embed/custom"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { type Harness, startHarness } from "../harness/harness.ts"
import type { Dialect } from "../model/dialect.ts"
import { type ScriptedModel, scriptedModel } from "../model/server.ts"
import { removeFolder, scratchFolder } from "../scratch.ts"
import { type Behaviour, modelAt, replyTo, scriptFor } from "./model.ts"
import { settledResources } from "./resources.ts"
import type { ConformanceContext, ProviderUnderTest } from "./subject.ts"

/** One case's engine, with the provider under test and the model behind it. */
export interface Bench {
  readonly heddle: Harness
  readonly model: ScriptedModel
  readonly callsModel: boolean
  readonly capabilities: ProviderCapabilities
  readonly selection: ModelSelection
  readonly stopTimeoutMs: number
  /** What the process held before the provider was made. */
  readonly resourcesBefore: ReadonlyArray<string>
  readonly tellModel: (behaviour: Behaviour) => void
  readonly addPromptHook: (command: string) => Effect.Effect<unknown>
  readonly hidesHookReason: boolean
  readonly restart: Effect.Effect<void>
  /** Restarts, and deletes the provider's sessions while it is down. */
  readonly loseSessions: Effect.Effect<void>
  /** Kills Heddle, and starts it again after `meanwhile`. */
  readonly crashFor: (meanwhile: Effect.Effect<void>) => Effect.Effect<void>
  /** Takes a turn in one of the provider's sessions without Heddle. */
  readonly continueOutside: (nativeId: string, text: string) => Effect.Effect<void>
  readonly close: Effect.Effect<void>
}

export const OTHER_PROVIDER = "conformance-other"

const otherProvider = customProvider(OTHER_PROVIDER, { reply: () => replyTo("elsewhere") })

const create = (subject: ProviderUnderTest, context: ConformanceContext): Effect.Effect<Provider, never, Scope.Scope> =>
  Effect.gen(function* () {
    const made = subject.create(context)
    if (Effect.isEffect(made)) return yield* Effect.orDie(made)
    const provider = yield* Effect.promise(async () => made)
    return isProviderDefinition(provider) ? customProvider("under-test", provider) : provider
  })

const emptyFolder = ({ folder }: ConformanceContext): void => {
  for (const name of readdirSync(folder)) removeFolder(join(folder, name))
}

export const setUpBench = (
  subject: ProviderUnderTest,
  dialects: ReadonlyArray<Dialect>,
): Effect.Effect<Bench, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { callsModel = true, stopTimeoutMs = 10_000, forgetSessions = emptyFolder } = subject
    let behaviour: Behaviour = "refuse"
    const root = yield* scratchFolder
    const model = yield* scriptedModel(
      dialects,
      scriptFor(() => behaviour),
    )
    const context = { model: modelAt(model.url), folder: join(root, "provider") }
    mkdirSync(context.folder)

    const lives: Array<Provider> = []
    let whileDown = Effect.void
    const providers = Effect.gen(function* () {
      yield* whileDown
      whileDown = Effect.void
      const provider = yield* create(subject, context)
      lives.push(provider)
      return { providers: [provider, otherProvider], kill: Effect.void }
    })

    const resourcesBefore = yield* Effect.promise(settledResources)
    const engineScope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const options = { root, providers, instanceId: OTHER_PROVIDER, deadlines: { interrupt: stopTimeoutMs } }
    const heddle = yield* Scope.extend(startHarness(options), engineScope)
    const { instanceId, capabilities } = yield* Effect.orDie(Effect.fromNullable(lives[0]))
    const startAfter = (type: "restart" | "crash", meanwhile: Effect.Effect<void>) =>
      Effect.suspend(() => {
        whileDown = meanwhile
        return Effect.orDie(heddle.steps({ type }))
      })
    return {
      heddle,
      model,
      callsModel,
      capabilities,
      selection: subject.model === undefined ? { instanceId } : { instanceId, model: subject.model },
      stopTimeoutMs,
      resourcesBefore,
      tellModel: (next) => {
        behaviour = next
      },
      addPromptHook: (command) => Effect.promise(async () => subject.addPromptHook?.(context, command)),
      hidesHookReason: subject.hidesHookReason === true,
      restart: startAfter("restart", Effect.void),
      loseSessions: startAfter(
        "restart",
        Effect.promise(async () => void (await forgetSessions(context))),
      ),
      crashFor: (meanwhile) => startAfter("crash", meanwhile),
      continueOutside: (nativeId, text) =>
        Effect.promise(
          async () => void (await subject.continueOutside?.(context, { nativeId, cwd: heddle.folder, text })),
        ),
      close: Scope.close(engineScope, Exit.void),
    }
  })
