import { isAbsolute } from "node:path"
import { ProviderFailed, type SessionSettings } from "@heddle/core"
import { onlyReads } from "../onlyReads.ts"
import { askFor, standingDecision } from "./permissions.ts"
import type { Notice } from "./program.ts"
import { changesFiles, changesIn, type KnownCall } from "./toolCalls.ts"

/* An ACP agent is governed as far as it asks and reports. Its thread says so, and says where it has not asked. */

type Modes = Pick<SessionSettings, "runtimeMode" | "interactionMode" | "cwd">

/** Whether the modes hold anything back. */
export const restricts = ({ runtimeMode, interactionMode }: Modes): boolean =>
  runtimeMode !== "full-access" || interactionMode === "plan"

const modeName = ({ runtimeMode, interactionMode }: Modes): string =>
  interactionMode === "plan" ? "plan mode" : `the mode ${runtimeMode}`

export const governanceNotice = (agentName: string): Notice => ({
  type: "notice",
  code: "governed_as_it_asks",
  text: `${agentName} runs its own tools. This thread's mode and budget hold as far as it asks for permission and reports what it spends.`,
})

export const cannotKeep = (agentName: string, modes: Modes, cause: string): ProviderFailed =>
  new ProviderFailed({
    message: `${agentName} cannot keep ${modeName(modes)}, because ${cause}. Change that in the agent's own settings, use full-access without plan mode, or use another provider.`,
  })

/**
 * What follows from a call that the agent made without asking. An edit in the folder proves that it does not keep the
 * mode. Agents let the commands that they think harmless pass, so one of those is only pointed out.
 */
export const judgeUnasked = (agentName: string, call: KnownCall, modes: Modes): ProviderFailed | Notice | null => {
  if (standingDecision(call, modes) === "accept" || call.plan !== undefined) return null
  const paths = changesFiles(call) ? changesIn(call, modes.cwd).map(({ path }) => path) : []
  const inside = paths.find((path) => !isAbsolute(path))
  if (inside !== undefined) return cannotKeep(agentName, modes, `it changed ${inside} without asking`)
  const { command } = askFor(call, modes.cwd)
  if (command === undefined ? call.kind !== "execute" && !changesFiles(call) : onlyReads(command)) return null
  const deed = paths.length > 0 ? `changed ${paths.join(", ")}` : `ran \`${command ?? call.title ?? call.name}\``
  return { type: "notice", code: "unasked", text: `${agentName} ${deed} without asking, by a rule of its own.` }
}
