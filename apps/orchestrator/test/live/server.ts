import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Input, MethodName } from "@heddle/contracts"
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
import { httpApi } from "./http.ts"

export interface Served extends Pick<Agent, "name" | "instanceId" | "dialect"> {
  readonly install: (options: {
    home: string
    modelUrl: string
  }) => Effect.Effect<{ config: object; forgetSessions?: Effect.Effect<void> }>
}

/** The built-in agent on one transport, as a config file gives it. */
export const builtIn = (transport: "direct" | "vertex" | "bedrock" | "openai" | "responses"): Served => ({
  name: transport,
  instanceId: transport,
  dialect: modelApiDialects.find((dialect) => dialect.transport === transport),
  install: ({ modelUrl }) =>
    Effect.succeed({ config: { ...modelEndpoints(modelUrl)[transport], models: { "claude-sonnet-5-5": {} } } }),
})

const isBuiltIn = ({ name, dialect }: Served): boolean => name === dialect.transport

/** The built server with real agents. Each has a scripted model of its own, since some speak the same protocol. */
export const serveAgents = async (agents: ReadonlyArray<Served>, script?: Script, config: object = {}) => {
  const scope = Effect.runSync(Scope.make())
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const models = await Promise.all(
    agents.map(({ dialect }) => Effect.runPromise(Scope.extend(scriptedModel([dialect], script), scope))),
  )

  const builtInAt = agents.findIndex(isBuiltIn)
  const heddle = installation(builtInAt === -1 ? {} : modelEndpoints(models[builtInAt].url).env)
  const installed = await Promise.all(
    agents.map((agent, at) => Effect.runPromise(agent.install({ home: heddle.home, modelUrl: models[at].url }))),
  )
  const configFile = join(heddle.home, "config.json")

  const start = async (overrides: object = {}, words: ReadonlyArray<string> = []) => {
    const providers = agents.map(({ instanceId }, at) => [instanceId, { ...installed[at].config, ...overrides }])
    writeFileSync(configFile, JSON.stringify({ ...config, providers: Object.fromEntries(providers) }))
    const process = heddle.launch("serve", "--port", "0", "--config", configFile, ...words)
    await process.saw("out", "\n")
    return { ...process, url: /http:\/\/\S+/.exec(process.written.out)?.[0] }
  }
  let server = await start()

  const call = <Name extends MethodName>(method: Name, input: Input<Name>) =>
    httpApi(server.url, readFileSync(join(heddle.data, "token"), "utf8").trim()).call(method, input)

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
    modelOf: (agent: Served) => models[agents.indexOf(agent)],
    /** Deletes the agent's own session files. */
    forgetSessions: (agent: Served) => Effect.runPromise(installed[agents.indexOf(agent)].forgetSessions),
    heddle,
    call,
    dispatch,
    settled,
    pid: () => server.child.pid,
    send: async (threadId: string, text: string) => {
      await dispatch({ type: "message.dispatch", threadId, text })
      return settled(threadId)
    },
    stop,
    /** Starts the stopped server with more options. */
    start: async (...words: ReadonlyArray<string>) => {
      server = await start({}, words)
    },
    /** `meanwhile` runs while no server does. */
    restart: async (signal: NodeJS.Signals, overrides?: object, meanwhile?: () => unknown) => {
      await stop(signal)
      await meanwhile?.()
      server = await start(overrides)
    },
  }
}

export const serveAgent = async (agent: Served, script?: Script) => {
  const server = await serveAgents([agent], script)
  return { ...server, model: server.modelOf(agent) }
}
