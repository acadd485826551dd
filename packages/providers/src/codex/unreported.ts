import type { ItemStatus } from "@heddle/contracts"
import { HIDDEN, type ProviderItem } from "@heddle/core"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { AnyObject, optional, type UnreportedCall } from "./frames.ts"

const decodeArguments = Schema.decodeOption(Schema.parseJson(AnyObject))
const decodeCommand = Schema.decodeOption(
  Schema.parseJson(Schema.Struct({ cmd: Schema.String, workdir: optional(Schema.String) })),
)

const decodeSecretQuestions = Schema.decodeOption(
  Schema.parseJson(
    Schema.Struct({ questions: Schema.Array(AnyObject) }).pipe(
      Schema.filter(({ questions }) => questions.some(({ isSecret }) => isSecret === true)),
    ),
  ),
)

/** A result is prose for the model, so how the call ended can only be read from Codex's wording. */
const EXITED = /^(?:Process exited with code|Exit code:) (-?\d+)$/m
const ABORTED = /^aborted\b/m
const REJECTED = /\brejected\b/i
const FAILED = /^unsupported\b|\b(?:failed|error)\b/im

const statusOf = (verdict: string | undefined, exitCode: number | undefined): ItemStatus => {
  if (exitCode !== undefined) return exitCode === 0 ? "completed" : "failed"
  if (verdict === undefined || ABORTED.test(verdict)) return "interrupted"
  if (REJECTED.test(verdict)) return "declined"
  return FAILED.test(verdict) ? "failed" : "completed"
}

/** A call that Codex reported no item for, with its result as the model got it. */
export const unreportedItem = (
  { name, input, output }: UnreportedCall,
  cwd: string,
): { readonly item: ProviderItem; readonly status: ItemStatus } => {
  // What follows this line is the command's own, and could say anything.
  const verdict = output?.split(/^Output:$/m, 1)[0]
  const code = EXITED.exec(verdict ?? "")?.[1]
  const exitCode = code === undefined ? undefined : Number(code)
  const command = name === "exec_command" ? Option.getOrNull(decodeCommand(input)) : null
  const isSecret = name === "request_user_input" && Option.isSome(decodeSecretQuestions(input))
  const call =
    command === null
      ? { name, input: Option.getOrElse(decodeArguments(input), () => input) }
      : { name: "shell", input: { command: command.cmd, cwd: command.workdir ?? cwd } }
  return {
    item: {
      type: "tool_call",
      ...call,
      output: output === undefined ? null : isSecret ? HIDDEN : output,
      ...(exitCode === undefined ? {} : { exitCode }),
    },
    status: statusOf(verdict, exitCode),
  }
}
