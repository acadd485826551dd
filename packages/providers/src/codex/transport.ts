import { once } from "node:events"
import { stripVTControlCharacters } from "node:util"
import type { JsonObject } from "@heddle/contracts"
import {
  ProcessTree,
  type ProviderError,
  ProviderExited,
  ProviderFailed,
  ProviderNotInstalled,
  ProviderStalled,
} from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Mailbox from "effect/Mailbox"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { guardFrames } from "../frameGuard.ts"
import type { Transport } from "../transport.ts"
import { wellFormedJson } from "../wellFormed.ts"
import { withinBoundary } from "./boundary.ts"
import { watchDeadlines } from "./deadlines.ts"
import { AnyObject } from "./frames.ts"
import { withMarkedServers } from "./mcp.ts"
import { watchForCutOff } from "./rollout/cutOff.ts"
import { followRollouts } from "./rollout/follow.ts"

export interface CodexTransportOptions {
  readonly command?: string | undefined
  /** They go before `app-server`, so they can be a launcher's arguments or Codex's own `-c key=value`. */
  readonly args?: ReadonlyArray<string> | undefined
  /** The complete environment. Nothing is inherited. */
  readonly env: Readonly<Record<string, string>>
}

const STDERR_TAIL_CHARS = 2_000
/** How long the pipes of a dead process are read. Something that it started may hold them open. */
const DRAIN_MS = 500

const decodeFrame = Schema.decodeOption(Schema.parseJson(AnyObject))

/** Not `readline`, which also breaks at characters that JSON allows inside a string. */
const splitLines = (onLine: (line: string) => void): ((chunk: string) => void) => {
  let partial = ""
  return (chunk) => {
    const [first = "", ...rest] = chunk.split("\n")
    partial += first
    for (const next of rest) {
      onLine(partial)
      partial = next
    }
  }
}

const spawnFailure = (command: string, cause: unknown): ProviderError =>
  Predicate.hasProperty(cause, "code") && (cause.code === "ENOENT" || cause.code === "EACCES")
    ? new ProviderNotInstalled({
        message: `Codex was not found: "${command}" is not a program that can be run. Install it with \`npm install -g @openai/codex\`, or set this provider's "command" in the config file.`,
      })
    : new ProviderFailed({ message: `Codex could not be started (${cause}). Check this provider's "command".` })

const terminate = (tree: ProcessTree): Promise<void> => {
  const ended = tree.end()
  tree.child.stdin.end()
  return ended
}

/** Runs `codex app-server`, which speaks one JSON object a line. */
export const codexTransport = ({ command = "codex", args = [], env }: CodexTransportOptions): Transport => ({
  connect: Effect.gen(function* () {
    const frames = yield* Mailbox.make<JsonObject, ProviderError>()
    const tree = yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: async () => {
          const tree = new ProcessTree(command, [...args, "app-server"], { env })
          await once(tree.child, "spawn")
          return tree
        },
        catch: (cause) => spawnFailure(command, cause),
      }),
      (tree) => Effect.promise(() => terminate(tree)),
    )
    const { child } = tree
    const rollouts = followRollouts()
    const cutOff = watchForCutOff()

    let fault: ProviderError | null = null
    const deadlines = watchDeadlines({
      onUnanswered: (answer) => frames.unsafeOffer(answer),
      onStuck: (problem) => {
        fault = new ProviderStalled({
          message: `${problem}, so it was ended. Send the message again to start a new process.`,
        })
        void terminate(tree)
      },
    })

    let overflowed = false
    guardFrames(child.stdout, "Codex", (error) => {
      overflowed = true
      fault = error
      void terminate(tree)
    })

    let stderr = ""
    const keep = (text: string): void => {
      stderr = (stderr + text).slice(-STDERR_TAIL_CHARS)
    }
    const onLine = (line: string): void => {
      if (overflowed) return
      const frame = decodeFrame(line)
      if (Option.isSome(frame)) {
        deadlines.received(frame.value)
        for (const missing of rollouts.missingBefore(frame.value)) frames.unsafeOffer(missing)
        frames.unsafeOffer(cutOff.marked(frame.value))
      } else keep(`${line}\n`)
    }
    child.stderr.setEncoding("utf8").on("data", keep)
    child.stdout.setEncoding("utf8").on("data", splitLines(onLine))
    // A write to a dead process fails, and its exit reports that better.
    child.stdin.on("error", () => undefined)

    let running = true
    child.once("exit", () => {
      running = false
      deadlines.clear()
      setTimeout(() => {
        child.stdout.destroy()
        child.stderr.destroy()
      }, DRAIN_MS).unref()
    })
    child.once("close", async (code, signal) => {
      // Its commands end first, so that none changes a file after the run's checkpoint.
      await tree.end()
      const how = signal === null ? `exited with code ${code}` : `was ended by ${signal}`
      const tail = stripVTControlCharacters(stderr).trim()
      const output = tail === "" ? "" : ` Its last output:\n${tail}`
      const message = `Codex ${how}. Send the message again to start a new process.${output}`
      frames.unsafeDone(Exit.fail(fault ?? new ProviderExited({ message })))
    })

    return {
      send: (frame) =>
        Effect.sync(() => {
          if (!running) return
          deadlines.sent(frame)
          rollouts.sent(frame)
          cutOff.sent(frame)
          child.stdin.write(`${wellFormedJson(withMarkedServers(withinBoundary(frame), tree.marks))}\n`)
        }),
      frames: Mailbox.toStream(frames),
    }
  }),
})
