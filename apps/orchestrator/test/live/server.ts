import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Input, MethodName, Output } from "@heddle/contracts"
import {
  type Agent,
  modelApiDialects,
  modelEndpoints,
  type Script,
  scriptedModel,
  type TestCommand,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { onTestFinished } from "vitest"
import { installation } from "../cli/binary.ts"

export interface Served extends Pick<Agent, "name" | "instanceId" | "dialect"> {
  readonly install: (options: { home: string; modelUrl: string }) => Effect.Effect<{ config: object }>
}

/** The built-in agent on one transport, as a config file gives it. */
export const builtIn = (transport: "direct" | "vertex" | "bedrock" | "openai"): Served => ({
  name: transport,
  instanceId: transport,
  dialect: modelApiDialects.find((dialect) => dialect.transport === transport),
  install: ({ modelUrl }) =>
    Effect.succeed({ config: { ...modelEndpoints(modelUrl)[transport], models: { "claude-sonnet-5-5": {} } } }),
})

/** The built server with one real agent, whose model is scripted. */
export const serveAgent = async (agent: Served, script?: Script) => {
  const scope = Effect.runSync(Scope.make())
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const model = await Effect.runPromise(Scope.extend(scriptedModel([agent.dialect], script), scope))

  const heddle = installation(agent.name === agent.dialect.transport ? modelEndpoints(model.url).env : {})
  const { config } = await Effect.runPromise(agent.install({ home: heddle.home, modelUrl: model.url }))
  const configFile = join(heddle.home, "config.json")

  const start = async (overrides: object = {}) => {
    writeFileSync(configFile, JSON.stringify({ providers: { [agent.instanceId]: { ...config, ...overrides } } }))
    const process = heddle.launch("serve", "--port", "0", "--config", configFile)
    await process.saw("out", "\n")
    return { ...process, url: /http:\/\/\S+/.exec(process.written.out)?.[0] }
  }
  let server = await start()

  const call = async <Name extends MethodName>(method: Name, input: Input<Name>): Promise<Output<Name>> => {
    const response = await fetch(`${server.url}/api/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${readFileSync(join(heddle.data, "token"), "utf8").trim()}` },
      body: JSON.stringify(input),
    })
    const body = await response.json()
    if (!response.ok) throw new Error(`${method} ${JSON.stringify(input)}: ${JSON.stringify(body)}`)
    return body
  }

  let commandCount = 0
  const dispatch = (command: TestCommand) => {
    commandCount += 1
    return call("dispatch", { commandId: `command-${commandCount}`, ...command })
  }
  const settled = async (threadId: string) => {
    await call("thread.wait", { threadId })
    return call("thread.get", { threadId })
  }
  const stop = async (signal: NodeJS.Signals) => {
    server.child.kill(signal)
    await server.finished
  }
  // A clean stop ends the agent's processes before their home folder is removed.
  onTestFinished(() => stop("SIGTERM"))

  return {
    model,
    heddle,
    call,
    dispatch,
    settled,
    pid: () => server.child.pid,
    send: async (threadId: string, text: string) => {
      await dispatch({ type: "message.dispatch", threadId, text })
      return settled(threadId)
    },
    restart: async (signal: NodeJS.Signals, overrides?: object) => {
      await stop(signal)
      server = await start(overrides)
    },
  }
}
