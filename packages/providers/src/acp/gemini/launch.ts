/** How Gemini CLI is started: its folder, login, variables and policies. */
import { existsSync } from "node:fs"
import { mkdir, readFile, writeFile } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { parseEnv } from "node:util"
import { foldersAbove, privateRootOf, programFolder } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Environment } from "../../environment.ts"
import { namesIn } from "../../files.ts"
import { restricts } from "../governance.ts"
import type { CommandLine, Program } from "../program.ts"
import { failedAs, homeOf, onDisk, textIn } from "./home.ts"
import { GeminiInterpreter } from "./Interpreter.ts"
import { loggingTo, RequestLog } from "./RequestLog.ts"

const SYSTEM_FOLDER = process.platform === "darwin" ? "/Library/Application Support/GeminiCli" : "/etc/gemini-cli"

/** All its settings files as one text, to tell whether a key is set in any of them. */
const settingsText = async (env: Environment, folder: string): Promise<string> => {
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDER, "settings.json")
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json")
  const own = [homeOf(env), folder].map((parent) => join(parent, ".gemini", "settings.json"))
  return (await Promise.all([system, defaults, ...own].map(textIn))).join("\n")
}

/** With no way to log in among its settings, it opens a new session by the key in its environment, but loads none. */
const loginFor = ({ env, authMethod }: CommandLine, settings: string): Environment => {
  const findsOne = env.GOOGLE_GEMINI_BASE_URL || env.CLOUD_SHELL || env.GEMINI_CLI_USE_COMPUTE_ADC
  if (findsOne || authMethod !== undefined || settings.includes('"selectedType"')) return {}
  return { GEMINI_CLI_AUTH_OVERRIDE: env.GOOGLE_GENAI_USE_VERTEXAI === "true" ? "vertex-ai" : "gemini-api-key" }
}

const envFilesIn = (folder: string): ReadonlyArray<string> => [join(folder, ".gemini", ".env"), join(folder, ".env")]

/**
 * It loads the nearest `.env`, however far up that is, and failing that the one in the home folder. From a private folder
 * it would reach the project around the data folder. Empty files end that search, and the home's variables are handed over.
 */
const variablesWithinBoundary = async (env: Environment, folder: string): Promise<Environment> => {
  const root = privateRootOf(folder)
  if (root === null) return {}
  const hasEnvFile = (parent: string) => envFilesIn(parent).some((file) => existsSync(file))
  const above = foldersAbove(root).filter((parent) => parent !== homeOf(env))
  if (!above.some(hasEnvFile)) return {}
  await mkdir(join(dirname(root), ".gemini"), { recursive: true, mode: 0o700 })
  for (const file of envFilesIn(dirname(root))) await writeFile(file, "", { mode: 0o600 })
  const homeFile = envFilesIn(homeOf(env)).find((file) => existsSync(file))
  return homeFile === undefined || hasEnvFile(root) ? {} : { ...parseEnv(await textIn(homeFile)) }
}

const TELEMETRY_SETTING = /"telemetry"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"enabled"\s*:(?!\s*false)/

/** Its telemetry goes to one place only, so Heddle leaves it alone if the user has switched it on. */
const hasOwnTelemetry = async (env: Environment, folder: string, settings: string): Promise<boolean> => {
  const files = await Promise.all([folder, ...foldersAbove(folder), homeOf(env)].flatMap(envFilesIn).map(textIn))
  const switches = [env, ...files.map((text) => parseEnv(text))].map((set) => set.GEMINI_TELEMETRY_ENABLED)
  return switches.some((value) => value === "true" || value === "1") || TELEMETRY_SETTING.test(settings)
}

const ALLOWS = /(\bdecision\s*=\s*)(["'])allow\2/g

/**
 * The user's policies, with each `allow` as a question to Heddle. Their order stays, so no denial is lifted. It is empty if
 * they allow nothing.
 */
const restatedPolicies = async (env: Environment): Promise<ReadonlyArray<{ name: string; rules: string }>> => {
  const folder = join(homeOf(env), ".gemini", "policies")
  const names = (await namesIn(folder)).filter((name) => name.endsWith(".toml"))
  const files = await Promise.all(
    names.map(async (name) => ({ name, rules: await readFile(join(folder, name), "utf8") })),
  )
  return files.some(({ rules }) => rules.search(ALLOWS) !== -1)
    ? files.map(({ name, rules }) => ({ name, rules: rules.replace(ALLOWS, '$1"ask_user"') }))
    : []
}

const NOT_SET_UP = "Gemini CLI could not be set up"

export const launch: Program["launch"] = (line, session) =>
  Effect.gen(function* () {
    const { launcher, env } = line
    const preparing = <A>(action: () => Promise<A>) => onDisk(NOT_SET_UP, action)
    // It takes settings, variables and MCP servers from where it starts, whatever folder the session names.
    const cwd = session?.cwd ?? homeOf(env)
    const fromHere = (word: string) => (word !== basename(word) && existsSync(word) ? resolve(word) : word)
    const args = [...launcher.map(fromHere), ...line.args.slice(launcher.length)]
    const start = { command: fromHere(line.command), cwd }
    if (session === null) return { ...start, args, env }

    const settings = yield* preparing(() => settingsText(env, cwd))
    // Either of these takes the place of the user's folder of policies, and so would the copies.
    const isReplaced = settings.includes('"policyPaths"') || args.some((arg) => arg.startsWith("--policy"))
    const policies = isReplaced ? [] : yield* preparing(() => restatedPolicies(env))
    const scratch = yield* programFolder(failedAs(NOT_SET_UP))
    if (policies.length > 0) {
      for (const { name, rules } of policies) yield* preparing(() => writeFile(join(scratch, name), rules))
      args.push("--policy", scratch)
    }
    // This takes the place of the setting `tools.allowed`, which would let a call pass even in plan mode.
    if (restricts(session)) args.push("--allowed-tools", "update_topic")
    const fromHome = yield* preparing(() => variablesWithinBoundary(env, cwd))
    const variables = { ...fromHome, ...env }
    const login = loginFor({ ...line, env: variables }, settings)
    const logFile = (yield* preparing(() => hasOwnTelemetry(env, cwd, settings))) ? null : join(scratch, "requests.log")
    const interpreter = new GeminiInterpreter(env, logFile === null ? null : new RequestLog(logFile))
    return { ...start, args, env: { ...login, ...variables, ...(logFile && loggingTo(logFile)) }, interpreter }
  })
