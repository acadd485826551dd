import { randomUUID } from "node:crypto"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { connect } from "@heddle/client"
import type { CreateThread } from "@heddle/contracts"
import type { ModelReply, Script, TestCommand } from "@heddle/testkit"
import { directedByPrompt, modelApiDialects, modelEndpoints, scriptedModel } from "@heddle/testkit/model"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { Page } from "playwright-core"
import { onTestFinished } from "vitest"
import { installation } from "../../../orchestrator/test/cli/binary.ts"
import { hrefOf, type Route } from "../../src/shell/route.ts"
import { type Look, newPage } from "./pages.ts"

export { restyle, screenshot, screenshots, setHidden } from "./pages.ts"

/** The built-in agent, on models that have prices. The third provider is `echo`. */
export const ANTHROPIC = { instanceId: "anthropic", model: "claude-sonnet-5-5" }
export const OPENAI = { instanceId: "openai", model: "gpt-5" }

export interface ExplorerOptions {
  /** What the model does when `replies` has queued nothing. By default `directedByPrompt`. */
  readonly script?: Script
  /** What the work folder holds, by path. */
  readonly files?: Readonly<Record<string, string>>
  /** More of the server's configuration. Its `providers` are added to the others. */
  readonly config?: { readonly providers?: object; readonly [key: string]: unknown }
}

const startModel = async (script: Script) => {
  const scope = Effect.runSync(Scope.make())
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const queued: Array<ModelReply> = []
  const serving = scriptedModel(modelApiDialects, (request) => queued.shift() ?? script(request))
  const { url, requests, held, release } = await Effect.runPromise(Scope.extend(serving, scope))
  return {
    url,
    requests,
    /** Answers the next requests with these, ahead of the script. */
    replies: (...replies: ReadonlyArray<ModelReply>) => void queued.push(...replies),
    /** Waits until one more reply is held, by the prompt `!hold` or by `hold: true`. */
    held: () => Effect.runPromise(held),
    release: () => Effect.runPromise(release),
  }
}

const writeFiles = (folder: string, files: Readonly<Record<string, string>>): void => {
  mkdirSync(folder)
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
}

/** The built server, a scripted model and a work folder, which all go when the test ends. */
export const startExplorer = async (options: ExplorerOptions = {}) => {
  const { script = directedByPrompt, files = { "README.md": "# Project\n" }, config = {} } = options
  const model = await startModel(script)
  const { direct, openai, env } = modelEndpoints(model.url)
  const binary = installation({ ANTHROPIC_API_KEY: env.ANTHROPIC_API_KEY })
  const folder = join(binary.home, "project")
  writeFiles(folder, files)

  const providers = {
    anthropic: { ...direct, models: { [ANTHROPIC.model]: {} } },
    openai: { ...openai, models: { [OPENAI.model]: {} } },
    ...config.providers,
  }
  const configFile = join(binary.home, "config.json")
  writeFileSync(configFile, JSON.stringify({ ...config, providers }))

  const serve = async (port: string) => {
    const process = binary.launch("serve", "--link", "--port", port, "--config", configFile)
    await process.saw("out", "#token=")
    const link = /http:\S+#token=\S+/.exec(process.written.out.split("\n")[1])?.[0]
    if (link === undefined) throw new Error(`The second line holds no sign-in link: ${process.written.out}`)
    return { ...process, link }
  }
  let server = await serve("0")
  const { link } = server
  const { origin: url, port } = new URL(link)
  const token = readFileSync(join(binary.data, "token"), "utf8").trim()
  const heddle = await connect({ url, token })
  onTestFinished(() => heddle.close())

  const dispatch = (command: TestCommand) => heddle.dispatch({ commandId: randomUUID(), ...command })
  const settled = async (threadId: string) => {
    await heddle.thread.wait({ threadId })
    return heddle.thread.get({ threadId })
  }
  const send = async (threadId: string, text: string) => {
    await dispatch({ type: "message.dispatch", threadId, text })
    return settled(threadId)
  }
  const go = async (page: Page, route: Route) => void (await page.goto(`${url}/${hrefOf(route)}`))

  return {
    url,
    token,
    /** The sign-in link that the server printed. */
    link,
    /** The API client. */
    heddle,
    binary,
    model,
    folder,
    dispatch,
    /** Waits until the thread is idle, and gives all of it. */
    settled,
    /** Sends a message, and then does as `settled`. */
    send,
    /** Makes a thread with these turns: by default on `ANTHROPIC`, in the work folder, and with full access. */
    thread: async (threadId: string, prompts: ReadonlyArray<string> = [], settings: Partial<CreateThread> = {}) => {
      const defaults = { modelSelection: ANTHROPIC, worktreePath: folder, runtimeMode: "full-access" } as const
      await dispatch({ type: "thread.create", threadId, ...defaults, ...settings })
      for (const prompt of prompts) await send(threadId, prompt)
      return settled(threadId)
    },
    /** A page that has signed in through the link, and then gone to the route. */
    open: async ({ route, ...look }: Look & { readonly route?: Route } = {}): Promise<Page> => {
      const { page } = await newPage(url, look)
      await page.goto(link)
      await page.waitForURL(({ hash }) => !hash.includes("token="))
      if (route !== undefined) await go(page, route)
      return page
    },
    /** A page that has not been anywhere yet. */
    blank: async (look?: Look): Promise<Page> => (await newPage(url, look)).page,
    go,
    /** Comes back on the same port. `meanwhile` runs while no server does. */
    restart: async (meanwhile?: () => unknown, signal: NodeJS.Signals = "SIGTERM") => {
      server.child.kill(signal)
      await server.finished
      await meanwhile?.()
      server = await serve(port)
      heddle.foreground()
    },
  }
}

export type Explorer = Awaited<ReturnType<typeof startExplorer>>
