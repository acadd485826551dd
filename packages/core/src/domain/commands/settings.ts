import { type HeddleError, ThreadExists, type ThreadSettings } from "@heddle/contracts"
import { notSupported } from "../decision.ts"

export const defaultSettings: Omit<ThreadSettings, "modelSelection"> = {
  title: null,
  projectId: null,
  instructions: null,
  mcpServers: [],
  runtimeMode: "approval-required",
  interactionMode: "default",
  worktreePath: null,
  branch: null,
  budgetUsd: null,
}

const settingNames = new Set(["modelSelection", ...Object.keys(defaultSettings)])

/** The settings among a command's fields. */
export const givenSettings = (command: Partial<ThreadSettings>): Partial<ThreadSettings> =>
  Object.fromEntries(Object.entries(command).filter(([name, value]) => settingNames.has(name) && value !== undefined))

export const unsupportedSetting = ({ mcpServers = [] }: Partial<ThreadSettings>): HeddleError | null =>
  mcpServers.length > 0
    ? notSupported("mcpServers", "MCP servers on a thread", "Set them up in the agent program's own configuration.")
    : null

export const idTaken = (threadId: string, field: string): ThreadExists =>
  new ThreadExists({ threadId, field, message: `${field}: thread "${threadId}" exists already. Choose another id.` })
