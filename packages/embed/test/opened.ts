import { modelApiDialects, modelEndpoints, type Script, scriptedModel } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { onTestFinished } from "vitest"
import { type OpenOptions, open } from "../src/index.ts"
import { scratchFolder } from "./scratch.ts"

/** Heddle on a new data folder, with short ways to drive its threads. */
export const opened = async (options: Partial<OpenOptions> = {}) => {
  const data = options.data ?? scratchFolder()
  const heddle = await open({ providers: {}, ...options, data })
  onTestFinished(heddle.close)
  const dispatch = (command) => heddle.dispatch({ commandId: crypto.randomUUID(), ...command })
  const post = (threadId: string, text: string) => dispatch({ type: "message.dispatch", threadId, text })
  const settled = async (threadId: string) => {
    await heddle.thread.wait({ threadId })
    return heddle.thread.get({ threadId })
  }
  return {
    data,
    heddle,
    dispatch,
    post,
    settled,
    create: (threadId: string, instanceId = "echo", settings = {}) =>
      dispatch({ type: "thread.create", threadId, modelSelection: { instanceId }, ...settings }),
    send: (threadId: string, text: string) => post(threadId, text).then(() => settled(threadId)),
  }
}

export const textsOf = ({ visibleTurnItems }) =>
  visibleTurnItems.flatMap(({ item }) => (item.type.endsWith("_message") ? [item.text] : []))

export const inTest = <A>(effect: Effect.Effect<A, never, Scope.Scope>): Promise<A> => {
  const scope = Effect.runSync(Scope.make())
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  return Effect.runPromise(Scope.extend(effect, scope))
}

/** A scripted model, and the settings that reach it. */
export const modelAt = async (script?: Script) => {
  const model = await inTest(scriptedModel(modelApiDialects, script))
  const { direct, openai, responses } = modelEndpoints(model.url)
  const models = { "claude-sonnet-5-5": {} }
  return {
    model,
    direct: { ...direct, models, apiKey: "made-up" },
    openai: { ...openai, models },
    responses: { ...responses, models },
  }
}
