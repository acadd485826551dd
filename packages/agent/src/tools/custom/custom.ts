import * as Effect from "effect/Effect"
import type { Approve } from "../approvals.ts"
import { untilInterrupted } from "../interruption.ts"
import type { CustomTool, ToolboxOptions } from "../port.ts"
import { completed, failure, type Tool } from "../tool.ts"
import { toText } from "./json.ts"

export const customTool = (tool: CustomTool, { threadId, cwd }: ToolboxOptions, approve: Approve): Tool => {
  const { name, description, inputSchema, readOnly = false } = tool
  return {
    spec: { name, description, inputSchema },
    readOnly,
    run: (input, context) =>
      Effect.gen(function* () {
        if (!readOnly) yield* approve(`tool ${name}`, { kind: "tool", toolName: name, input }, context)
        const result = yield* untilInterrupted(
          Effect.tryPromise({
            // The input is also part of the conversation, which the tool must not be able to change.
            try: async (signal) => tool.execute(structuredClone(input), { threadId, cwd, signal }),
            catch: (cause) => failure(`${name} failed: ${toText(cause) || "it gave no reason."}`),
          }),
          context,
          () => "The user interrupted this call while it ran. It may have had some effect.",
        )
        const output = toText(result)
        return completed(output.trim() === "" ? "[No output.]" : output)
      }),
  }
}
