import { once } from "node:events"
import { type Readable, Writable } from "node:stream"
import { stripVTControlCharacters } from "node:util"
import { ndJsonStream } from "@agentclientprotocol/sdk/unstable"
import { type JsonObject, LIMITS } from "@heddle/contracts"
import {
  ProcessTree,
  type ProviderError,
  ProviderExited,
  ProviderFailed,
  ProviderNotInstalled,
  ProviderStalled,
} from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Mailbox from "effect/Mailbox"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Environment } from "../environment.ts"
import { guardFrames } from "../frameGuard.ts"
import type { Transport } from "../transport.ts"
import { wellFormedJson } from "../wellFormed.ts"
import { watchDeadlines } from "./deadlines.ts"
import { OPENCODE, withOpencodeSettings } from "./opencode.ts"
import { opencodeArguments, type Rules, readRules } from "./opencodeRules.ts"

export interface AcpTransportOptions {
  readonly command: string
  readonly args?: ReadonlyArray<string> | undefined
  /** Nothing is inherited. */
  readonly env: Environment
}

/** Where the process that is being started will work. Null for a probe, which opens no session. */
export class SessionFolder extends Context.Reference<SessionFolder>()("heddle/acp/SessionFolder", {
  defaultValue: (): string | null => null,
}) {}

const STDERR_TAIL_CHARS = 2_000
/** How long the pipes of a dead process are read. Something that it started may hold them open. */
const DRAIN_MS = 500

const spawnFailure = (command: string, cause: unknown): ProviderError =>
  Predicate.hasProperty(cause, "code") && (cause.code === "ENOENT" || cause.code === "EACCES")
    ? new ProviderNotInstalled({
        message: `"${command}" is not a program that can be run. Install the agent, or set this provider's "command" in the config file.`,
      })
    : new ProviderFailed({ message: `"${command}" could not be started (${cause}). Check this provider's "command".` })

/** Null unless the command line is opencode's. */
const ownRulesIn = (
  cwd: string,
  { command, args = [], env }: AcpTransportOptions,
): Effect.Effect<Rules | null, ProviderError> => {
  const asking = opencodeArguments(command, args)
  if (asking === null) return Effect.succeed(null)
  return Effect.tryPromise({
    try: (signal) => readRules(command, asking, { cwd, env }, signal),
    catch: (cause) =>
      Predicate.hasProperty(cause, "syscall")
        ? spawnFailure(command, cause)
        : new ProviderFailed({
            message: `opencode's permission rules could not be read (${cause}). Run \`opencode debug config\` in the thread's folder, and fix what it reports.`,
          }),
  })
}

const greetsAsOpencode = Schema.is(
  Schema.Struct({ result: Schema.Struct({ agentInfo: Schema.Struct({ name: Schema.Literal(OPENCODE) }) }) }),
)

const RULES_UNREAD =
  'The agent is opencode, but Heddle cannot read its permission rules through this command line, and would lift a "deny" among them. Give "opencode" as this provider\'s "command", and ["acp"] as its "args".'

/** Ends without an error however the pipe does, since the process's exit says more. */
const bytesOf = (pipe: Readable): ReadableStream<Uint8Array> => {
  let open = true
  return new ReadableStream({
    start: (controller) => {
      pipe.on("data", (bytes: Uint8Array) => open && controller.enqueue(bytes))
      pipe.once("close", () => open && controller.close())
    },
    cancel: () => {
      open = false
    },
  })
}

/** Runs an agent that speaks ACP on its standard input and output. */
export const acpTransport = ({ command, args = [], env }: AcpTransportOptions): Transport => ({
  connect: Effect.gen(function* () {
    const frames = yield* Mailbox.make<JsonObject, ProviderError>()
    const folder = yield* SessionFolder
    const ownRules = folder === null ? {} : yield* ownRulesIn(folder, { command, args, env })
    const tree = yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: async () => {
          const tree = new ProcessTree(command, args, { env: withOpencodeSettings(env, ownRules ?? {}, folder) })
          await once(tree.child, "spawn")
          return tree
        },
        catch: (cause) => spawnFailure(command, cause),
      }),
      (tree) => Effect.promise(() => tree.end()),
    )
    const { child } = tree
    const { readable, writable } = ndJsonStream(Writable.toWeb(child.stdin), bytesOf(child.stdout), {
      maxMessageBytes: LIMITS.frameBytes,
    })
    const writer = writable.getWriter()
    // A write to a dead process fails, and its exit reports that better.
    const write = (frame: JsonObject): void => void writer.write(JSON.parse(wellFormedJson(frame))).catch(() => {})
    child.stdin.on("error", () => undefined)

    let running = true
    let fault: ProviderError | null = null
    const giveUp = (error: ProviderError): void => {
      if (running) fault ??= error
      void tree.end()
    }
    const deadlines = watchDeadlines({
      sendAgain: write,
      onUnanswered: (problem) => {
        const message = `The agent ${problem}, so it was ended. Check that this provider's "command" and "args" start it in ACP mode.`
        giveUp(new ProviderStalled({ message }))
      },
    })

    let overflowed = false
    guardFrames(child.stdout, "The agent", (error) => {
      overflowed = true
      fault ??= error
      void tree.end()
    })

    const inbox = new WritableStream<JsonObject>({
      write: (frame) => {
        if (overflowed) return
        deadlines.received(frame)
        if (ownRules === null && greetsAsOpencode(frame)) giveUp(new ProviderFailed({ message: RULES_UNREAD }))
        else frames.unsafeOffer(frame)
      },
    })
    const allRead = readable.pipeTo(inbox).then(
      // With its output closed, it can never answer.
      () => void setTimeout(() => tree.end(), DRAIN_MS).unref(),
      (cause) => giveUp(new ProviderExited({ message: `The agent's output could not be read (${cause}). Try again.` })),
    )

    let stderr = ""
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-STDERR_TAIL_CHARS)
    })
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
      await Promise.all([tree.end(), allRead])
      const how = signal === null ? `exited with code ${code}` : `was ended by ${signal}`
      const tail = stripVTControlCharacters(stderr).trim()
      const output = tail === "" ? "" : ` Its last output:\n${tail}`
      const message = `The agent ${how}. The next message starts a new process.${output}`
      frames.unsafeDone(Exit.fail(fault ?? new ProviderExited({ message })))
    })

    return {
      send: (frame) =>
        Effect.sync(() => {
          if (!running) return
          deadlines.sent(frame)
          write(frame)
        }),
      frames: Mailbox.toStream(frames),
    }
  }),
})
