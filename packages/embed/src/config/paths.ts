import { homedir } from "node:os"
import { basename, resolve } from "node:path"
import { expandHome } from "@heddle/core/home"
import * as Record from "effect/Record"
import type { ProviderConfig } from "./drivers.ts"

// Agents start in each thread's own folder, so a relative path would otherwise mean something new every time.

export const anchorPath = (path: string, folder: string): string => resolve(folder, expandHome(path))

/** A bare name is left for `PATH`. */
export const anchorCommand = (command: string, folder: string): string =>
  basename(command) === command ? command : anchorPath(command, folder)

/** For an argument or a variable's value, which may be a path: `~/a`, `--root=~/a`, or `~/bin:~/tools`. */
export const expandHomeIn = (text: string): string =>
  expandHome(text).replace(/(?<=^--?[\w-]+=|^[~.]?\/.*:)~(?=\/)/g, () => homedir())

/** The variables that say where an agent program keeps its login and sessions. */
const AGENT_HOMES = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "HOME"]

export const anchorEnv = (env: Readonly<Record<string, string>>, folder: string): Record<string, string> =>
  Record.map(env, (value, name) =>
    AGENT_HOMES.includes(name) && value !== "" ? anchorPath(value, folder) : expandHomeIn(value),
  )

export const anchorProvider = (settings: ProviderConfig, folder: string): ProviderConfig => ({
  ...settings,
  ...("command" in settings && settings.command !== undefined && { command: anchorCommand(settings.command, folder) }),
  ...("args" in settings && settings.args !== undefined && { args: settings.args.map(expandHomeIn) }),
  ...("env" in settings && settings.env !== undefined && { env: anchorEnv(settings.env, folder) }),
})
