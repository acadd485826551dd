import { isAbsolute, relative, resolve, sep } from "node:path"
import type { FileChange } from "@heddle/contracts"
import type { ImportedItem, ProviderItem } from "@heddle/core"
import { unifiedDiff } from "@heddle/core/diff"
import { type Steps, type ToolCall, textOf } from "./frames.ts"

/** A call, with what ACP has no field for. Only a program that Heddle knows has these. */
export interface KnownCall extends ToolCall {
  /** The call does nothing but note a plan. */
  readonly plan?: { readonly text: string; readonly steps: typeof Steps.Type }
  /** The paths among its diffs that it deletes. */
  readonly deleted?: ReadonlyArray<string>
  /** Where a command runs, if not in the thread's folder. */
  readonly folder?: string
  readonly exitCode?: number
}

type CallItem = Extract<ProviderItem, { readonly type: "plan" | "file_change" | "tool_call" }>

export const changesFiles = ({ kind }: ToolCall): boolean => kind === "edit" || kind === "delete" || kind === "move"

/** Relative if it is inside the folder, and otherwise absolute. */
export const shownPath = (path: string, cwd: string): string => {
  const absolute = resolve(cwd, path)
  const inside = relative(cwd, absolute)
  return inside.split(sep)[0] === ".." || isAbsolute(inside) ? absolute : inside
}

/** Empty if the call holds no diff. */
export const diffsIn = ({ kind, content = [], deleted = [] }: KnownCall, cwd: string): ReadonlyArray<FileChange> =>
  content.flatMap(({ type, path, oldText = "", newText = "" }) => {
    if (type !== "diff" || path === undefined) return []
    const written = oldText === "" ? "added" : "modified"
    const diff = unifiedDiff(oldText, newText)
    return { path: shownPath(path, cwd), kind: kind === "delete" || deleted.includes(path) ? "deleted" : written, diff }
  })

export const changesIn = (call: KnownCall, cwd: string): ReadonlyArray<FileChange> => {
  const diffs = diffsIn(call, cwd)
  const kind = call.kind === "delete" ? "deleted" : "modified"
  return diffs.length > 0 ? diffs : (call.locations ?? []).map(({ path }) => ({ path: shownPath(path, cwd), kind }))
}

export const planItem = (entries: typeof Steps.Type, text = ""): CallItem => ({
  type: "plan",
  text,
  steps: entries.map(({ content, status }) => ({ text: content, status })),
})

const outputOf = ({ content = [], rawOutput }: ToolCall): string | null => {
  const texts = content.flatMap((part) => (part.content === undefined ? [] : textOf(part.content)))
  if (texts.length > 0) return texts.join("\n")
  if (rawOutput === undefined) return null
  return typeof rawOutput === "string" ? rawOutput : JSON.stringify(rawOutput)
}

/** `proposed` is what its request for permission showed, which has whole files where a result may have fragments. */
export const callItem = (call: KnownCall, proposed: ReadonlyArray<FileChange>, cwd: string): CallItem => {
  const { name = "tool", rawInput: input = {}, plan, exitCode } = call
  if (plan !== undefined) return planItem(plan.steps, plan.text)
  const output = outputOf(call)
  if (changesFiles(call)) {
    const changes = proposed.length > 0 ? proposed : changesIn(call, cwd)
    return { type: "file_change", changes, ...(output === null ? {} : { output }) }
  }
  return { type: "tool_call", name, input, output, ...(exitCode !== undefined && { exitCode }) }
}

/** A call in an agent's own record of a session. */
export const recordedCall = (
  call: KnownCall,
  changes: ReadonlyArray<FileChange>,
  { cwd, at, status }: { readonly cwd: string } & Required<Pick<ImportedItem, "at" | "status">>,
): ImportedItem => ({ type: "item", at, status, body: callItem(call, changes, cwd) })
