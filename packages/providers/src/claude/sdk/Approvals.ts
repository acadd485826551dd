import { readFile, stat } from "node:fs/promises"
import { setImmediate as nextTick } from "node:timers/promises"
import type { CanUseTool, PermissionUpdate } from "@anthropic-ai/claude-agent-sdk"
import * as Predicate from "effect/Predicate"
import type { Inbound, Permission, Verdict } from "../frames.ts"

const LARGEST_DIFFED_FILE = 1 << 20

const EDITING_TOOLS = new Set(["Write", "Edit", "NotebookEdit"])

const originalOf = async (path: unknown): Promise<Pick<Permission, "original">> => {
  if (typeof path !== "string") return {}
  try {
    const file = await stat(path)
    return file.isFile() && file.size <= LARGEST_DIFFED_FILE ? { original: await readFile(path, "utf8") } : {}
  } catch (error) {
    return Predicate.hasProperty(error, "code") && error.code === "ENOENT" ? { original: null } : {}
  }
}

const ASKED_BY_RULE = "Your Claude Code settings ask before this edit."

const setsMode = (update: PermissionUpdate): boolean => update.type === "setMode"

/** Claude Code suggests saving a rule to a settings file, and a mode that would also let `rm` through. */
const forSessionOnly = (suggestions: ReadonlyArray<PermissionUpdate>): Array<PermissionUpdate> =>
  suggestions.filter((update) => !setsMode(update)).map((update) => ({ ...update, destination: "session" }))

/** Turns the SDK's permission callback into a frame, and a verdict into its answer. */
export class Approvals {
  readonly #emit: (frame: Inbound) => void
  readonly #waiting = new Map<string, (verdict: Verdict) => void>()
  /** The user has accepted an edit for the session, which covers all ordinary ones. */
  #acceptsEdits = false

  constructor(emit: (frame: Inbound) => void) {
    this.#emit = emit
  }

  settle(verdict: Verdict): void {
    this.#waiting.get(verdict.id)?.(verdict)
    this.#waiting.delete(verdict.id)
  }

  readonly canUseTool: CanUseTool = async (toolName, input, request) => {
    const { toolUseID: id, signal, suggestions = [] } = request
    const isEdit = EDITING_TOOLS.has(toolName)
    // For an edit that a rule holds back, it gives no reason, and does not suggest accepting edits.
    const reason = request.decisionReason ?? (isEdit && !suggestions.some(setsMode) ? ASKED_BY_RULE : undefined)
    if (isEdit && reason === undefined && this.#acceptsEdits) return { behavior: "allow", updatedInput: input }
    // The callback can overtake the message that holds the call.
    await nextTick()
    const original = isEdit ? await originalOf(input.file_path) : {}
    const withdrawn: Verdict = { type: "deny", id, message: "The request was withdrawn." }

    const verdict = await new Promise<Verdict>((resolve) => {
      if (signal.aborted) return resolve(withdrawn)
      this.#waiting.set(id, resolve)
      signal.addEventListener("abort", () => {
        if (this.#waiting.delete(id)) this.#emit({ type: "permission_withdrawn", id })
        resolve(withdrawn)
      })
      this.#emit({ type: "permission", id, toolName, input, ...original, ...(reason === undefined ? {} : { reason }) })
    })

    if (verdict.type === "deny") return { behavior: "deny", message: verdict.message }
    const remembered = verdict.forSession && request.suppressAlwaysAllowRule !== true
    this.#acceptsEdits ||= remembered && isEdit
    return {
      behavior: "allow",
      updatedInput: verdict.answers === undefined ? input : { ...input, answers: verdict.answers },
      updatedPermissions: remembered ? forSessionOnly(suggestions) : undefined,
    }
  }
}
