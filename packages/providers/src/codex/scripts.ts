/**
 * Codex's newer models call their tools from JavaScript, which they give to the tool `exec`. Codex reports an item for
 * each call inside, and none for the script. The thread shows the script too only if the model got something from it
 * that those items lack: a value that it worked out, an error, or the result of a command that the sandbox refused.
 */
import type { ItemStatus } from "@heddle/contracts"
import type { ProviderItem } from "@heddle/core"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { UnreportedCall } from "./frames.ts"

/** `wait` gives more of the output of a script that has yielded. */
export const isScript = ({ name }: Pick<UnreportedCall, "name">): boolean => name === "exec" || name === "wait"

/** How the id of an item begins if a script made its call. */
export const SCRIPT_CALL_ID = "exec-"

const STILL_RUNNING = /^Script running\b/
const COMMAND_CALL = /\btools\.exec_command\b/g
const DECLINED = /^Script error:$|\brejected by user\b/
/** Codex reports no item for a failed command that says one of these, and takes it for the sandbox's doing. */
const REFUSED = /not permitted|permission denied|read-only file system|seccomp|sandbox|landlock|failed to write file/i

const LABELS = ["chunk_id", "type"]
const decodeJson = Schema.decodeOption(Schema.parseJson())

const textsIn = (value: unknown): ReadonlyArray<string> => {
  if (typeof value === "string") return [value]
  if (!Predicate.isObject(value)) return []
  return Object.entries(value).flatMap(([key, inner]) => (LABELS.includes(key) ? [] : textsIn(inner)))
}

/** A script mostly prints a tool's whole result, as JSON. */
const contentOf = (line: string): ReadonlyArray<string> =>
  Option.match(Option.filter(decodeJson(line), Predicate.isObject), { onNone: () => [line], onSome: textsIn })

/** `unreported_command` says that the script may have run a command that has no item, at a time that is not known. */
export type Addition = "nothing" | "output" | "unreported_command"

/** Sets each script of a turn against the items that came since the script before it. */
export class Scripts {
  #items = 0
  #commands = 0
  #declined = false
  #outputs: Array<string> = []

  began(item: ProviderItem): void {
    if (item.type === "assistant_message" || item.type === "reasoning") return
    this.#items += 1
    if (item.type === "tool_call" && item.name === "shell") this.#commands += 1
  }

  ended(item: ProviderItem, status: ItemStatus): void {
    this.#declined ||= status === "declined"
    if (item.type === "tool_call" && item.output !== null) this.#outputs.push(item.output)
  }

  /** What a script that has its result, or will get none, adds to those items. */
  additionOf({ name, input, output = "" }: UnreportedCall): Addition {
    const printed = /^Output:$(.*)/ms.exec(output)?.[1] ?? ""
    const unshown = printed
      .split("\n")
      .filter((line) => !(this.#declined && DECLINED.test(line)))
      .flatMap(contentOf)
      .filter((text) => text.trim() !== "" && !this.#outputs.some((shown) => shown.includes(text)))
    const ranToItsEnd = output.startsWith("Script completed")
    const lacksCommand = ranToItsEnd && (input.match(COMMAND_CALL)?.length ?? 0) > this.#commands
    const isUnseen = name === "exec" && this.#items === 0

    this.#items = 0
    this.#commands = 0
    this.#declined = false
    if (!STILL_RUNNING.test(output)) this.#outputs = []

    if (lacksCommand || unshown.some((text) => REFUSED.test(text))) return "unreported_command"
    return isUnseen || unshown.length > 0 ? "output" : "nothing"
  }
}
