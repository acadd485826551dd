import { once } from "node:events"
import { type Readable, Writable } from "node:stream"
import { stripVTControlCharacters } from "node:util"
import { ndJsonStream } from "@agentclientprotocol/sdk/unstable"
import { decodeOrNone, type JsonObject, LIMITS } from "@heddle/contracts"
import {
  ProcessTree,
  type ProviderError,
  ProviderExited,
  ProviderFailed,
  ProviderStalled,
  type SessionSettings,
} from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Mailbox from "effect/Mailbox"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { guardFrames } from "../frameGuard.ts"
import type { Transport } from "../transport.ts"
import { wellFormedJson } from "../wellFormed.ts"
import { watchDeadlines } from "./deadlines.ts"
import { spawnFailure } from "./errors.ts"
import type { AcpOptions, Launch, Program } from "./program.ts"
import { programNamed, recognise } from "./programs.ts"
import { gateReplay } from "./replay.ts"

/** The session that the process which is being started will hold. Null for a probe, which opens none. */
export class StartingSession extends Context.Reference<StartingSession>()("heddle/acp/StartingSession", {
  defaultValue: (): SessionSettings | null => null,
}) {}

const STDERR_TAIL_CHARS = 2_000
/** How long the pipes of a dead process are read. Something that it started may hold them open. */
const DRAIN_MS = 500

const decodeGreeting = decodeOrNone(
  Schema.Struct({ result: Schema.Struct({ agentInfo: Schema.Struct({ name: Schema.String }) }) }),
)

const programGreetingIn = (frame: JsonObject): Program | undefined =>
  "result" in frame ? programNamed(Option.getOrUndefined(decodeGreeting(frame))?.result.agentInfo.name) : undefined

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
export const acpTransport = (options: AcpOptions): Transport => ({
  connect: Effect.gen(function* () {
    const frames = yield* Mailbox.make<JsonObject, ProviderError>()
    const known = recognise(options)
    const launch: Launch =
      known === undefined
        ? { ...options, args: options.args ?? [] }
        : yield* known.program.launch(known.line, yield* StartingSession)
    const { command, args, env, cwd, interpreter } = launch
    const tree = yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: async () => {
          const tree = new ProcessTree(command, args, { env, cwd })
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

    const gate = gateReplay((frame) => frames.unsafeOffer(frame))
    const inbox = new WritableStream<JsonObject>({
      write: async (frame) => {
        if (overflowed) return
        deadlines.received(frame)
        const disguised = known === undefined ? programGreetingIn(frame) : undefined
        if (disguised !== undefined) return giveUp(new ProviderFailed({ message: disguised.unrecognised }))
        for (const plain of (await interpreter?.received(frame)) ?? [frame]) gate.received(plain)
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
          gate.sent(frame)
          write(interpreter?.sending(frame) ?? frame)
        }),
      frames: Mailbox.toStream(frames),
    }
  }),
})
