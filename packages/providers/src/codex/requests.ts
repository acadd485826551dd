import { type Access, type Ask, decodeOrNone, type FileChange, type JsonObject, type Reply } from "@heddle/contracts"
import { mcpToolName } from "@heddle/core"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import { onlyReads } from "../onlyReads.ts"
import { Permissions, type ServerRequest } from "./frames.ts"

/** Codex's sandbox keeps these read-only, but its request to change them gives no reason. */
const CONFIG_FOLDER = /(^|\/)\.(codex|agents)(\/|$)/i
const CHANGES_CONFIG = "This file configures Codex, and a change to it can make Codex run programs."

const PLACES: Readonly<Record<string, string>> = { root: "/", project_roots: ".", tmpdir: "$TMPDIR", slash_tmp: "/tmp" }

const decodePermissions = decodeOrNone(Permissions)

const accessIn = ({ network, fileSystem }: Permissions = {}): ReadonlyArray<Access> => {
  const { read = [], write = [], entries = [] } = fileSystem ?? {}
  const listed = [
    ...read.map((target) => ({ kind: "read", target })),
    ...write.map((target) => ({ kind: "write", target })),
  ]
  const entered = entries
    .filter(({ access }) => access !== "deny")
    .map(({ access: kind, path: { path, pattern, value } }) => {
      const place = value === undefined ? (path ?? pattern) : (value.path ?? PLACES[value.kind] ?? value.kind)
      return { kind, target: value?.subpath === undefined ? place : `${place}/${value.subpath}` }
    })
  return [...(network?.enabled ? [{ kind: "network" }] : []), ...(entries.length > 0 ? entered : listed)]
}

const granting = (access: ReadonlyArray<Access>): Pick<Ask, "access"> => (access.length === 0 ? {} : { access })

/** A request to change files names only its item, so `changesOf` looks up what that item would change. */
export const toAsk = (request: ServerRequest, changesOf: (itemId: string) => ReadonlyArray<FileChange>): Ask => {
  switch (request.method) {
    case "item/commandExecution/requestApproval": {
      const { threadId: _, kind: __, networkApprovalContext: host, additionalPermissions, ...command } = request.params
      const network = host === undefined ? [] : [{ kind: "network", target: `${host.host} (${host.protocol})` }]
      return { kind: "command", ...command, ...granting([...network, ...accessIn(additionalPermissions)]) }
    }
    case "item/fileChange/requestApproval": {
      const { threadId: _, itemId, grantRoot, ...reason } = request.params
      const changes = changesOf(itemId)
      const root = grantRoot === undefined ? [] : [{ kind: "write", target: grantRoot }]
      const isConfig = changes.some(({ path }) => CONFIG_FOLDER.test(path))
      return { kind: "file_change", changes, ...(isConfig && { reason: CHANGES_CONFIG }), ...reason, ...granting(root) }
    }
    case "item/permissions/requestApproval": {
      const { threadId: _, permissions, ...reason } = request.params
      const access = accessIn(Option.getOrUndefined(decodePermissions(permissions)))
      return { kind: "tool", toolName: "request_permissions", input: permissions, ...reason, ...granting(access) }
    }
    case "mcpServer/elicitation/request": {
      const { serverName, message, _meta } = request.params
      const toolName = _meta.tool_name === undefined ? serverName : mcpToolName(serverName, _meta.tool_name)
      return { kind: "tool", toolName, input: _meta.tool_params ?? {}, reason: message }
    }
    case "item/tool/requestUserInput":
      return {
        kind: "question",
        questions: request.params.questions.map(({ options = [], isSecret, ...rest }) => ({
          ...rest,
          ...(isSecret && { isSecret }),
          options,
          multiSelect: false,
        })),
      }
  }
}

/** Under `untrusted` Codex asks before every command, though commands are its only way to read a file. */
export const isReading = (request: ServerRequest): boolean =>
  request.method === "item/commandExecution/requestApproval" &&
  (request.params.kind ?? "command") === "command" &&
  onlyReads(request.params.command ?? "")

export const toResponse = (request: ServerRequest, reply: Reply): JsonObject => {
  const decision = "decision" in reply ? reply.decision : "decline"
  const forSession = decision === "acceptForSession"
  const accepted = forSession || decision === "accept"
  switch (request.method) {
    case "item/commandExecution/requestApproval":
    case "item/fileChange/requestApproval":
      return { decision }
    case "item/permissions/requestApproval":
      return { permissions: accepted ? request.params.permissions : {}, scope: forSession ? "session" : "turn" }
    case "mcpServer/elicitation/request":
      return accepted
        ? { action: "accept", content: {}, _meta: forSession ? { persist: "session" } : null }
        : { action: decision, content: null, _meta: null }
    case "item/tool/requestUserInput":
      return { answers: "answers" in reply ? Record.map(reply.answers, (answers) => ({ answers })) : {} }
  }
}
