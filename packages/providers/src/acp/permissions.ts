import { isAbsolute, resolve } from "node:path"
import type { RequestPermissionOutcome } from "@agentclientprotocol/sdk/unstable"
import type { ApprovalDecision, Ask } from "@heddle/contracts"
import type { SessionSettings } from "@heddle/core"
import * as Schema from "effect/Schema"
import type { PermissionRequest, ToolCall } from "./frames.ts"
import { changesFiles, changesIn, type KnownCall, shownPath } from "./toolCalls.ts"

const READING_KINDS: ReadonlySet<string | undefined> = new Set(["read", "search", "fetch"])

const staysInside = ({ content = [], locations = [] }: ToolCall, cwd: string): boolean => {
  const paths = [...content, ...locations].flatMap(({ path }) => path ?? [])
  return paths.length > 0 && !paths.some((path) => isAbsolute(shownPath(path, cwd)))
}

/** The decision that the thread's modes give, or null if it is the user's to give. */
export const standingDecision = (
  call: ToolCall,
  { runtimeMode, interactionMode, cwd }: Pick<SessionSettings, "runtimeMode" | "interactionMode" | "cwd">,
): ApprovalDecision | null => {
  // The mode is a setting of the thread, which only its user changes.
  if (call.kind === "switch_mode") return "decline"
  if (interactionMode === "plan" && !READING_KINDS.has(call.kind)) return "decline"
  if (runtimeMode === "full-access") return "accept"
  return runtimeMode === "auto-accept-edits" && changesFiles(call) && staysInside(call, cwd) ? "accept" : null
}

const hasCommand = Schema.is(Schema.Struct({ command: Schema.String }))

export const askFor = (call: KnownCall, cwd: string): Ask => {
  const { kind, name, title, rawInput: input, folder = "" } = call
  if (kind === "execute" && hasCommand(input))
    return { kind: "command", command: input.command, cwd: resolve(cwd, folder) }
  if (changesFiles(call)) {
    const changes = changesIn(call, cwd)
    // Its diffs need not name every place that it touches.
    const hidesPlace = changes.length > 0 && !changes.some(({ path }) => isAbsolute(path)) && !staysInside(call, cwd)
    return { kind: "file_change", changes, ...(hidesPlace && { reason: "It also reaches outside the folder." }) }
  }
  return { kind: "tool", toolName: name ?? title ?? "tool", input, reason: title }
}

/** Best first. A decision for one call never becomes a standing one. */
const OPTION_KINDS: Record<ApprovalDecision, ReadonlyArray<string>> = {
  accept: ["allow_once"],
  acceptForSession: ["allow_always", "allow_once"],
  decline: ["reject_once"],
  cancel: [],
}

export const outcomeFor = (decision: ApprovalDecision, { options }: PermissionRequest): RequestPermissionOutcome => {
  const [option] = OPTION_KINDS[decision].flatMap((wanted) => options.filter(({ kind }) => kind === wanted))
  return option === undefined ? { outcome: "cancelled" } : { outcome: "selected", optionId: option.optionId }
}
