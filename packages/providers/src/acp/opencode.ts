import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type FileHandle, open, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { stripVTControlCharacters } from "node:util"
import { asOwned, dropDeletedRows, ProcessTree, ProviderFailed, privateRootOf, type Removal } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Environment } from "../environment.ts"
import { spawnFailure } from "./errors.ts"
import { Steps, type ToolCall } from "./frames.ts"
import type { CommandLine, Program, RemoveSessions } from "./program.ts"
import { removeEach } from "./removals.ts"
import type { KnownCall } from "./toolCalls.ts"

/*
 * opencode asks for nothing by default, so Heddle adds rules. They are merged over the user's by key, and the last rule
 * that matches wins, so by themselves they would lift a `deny`. Hence the user's rules are said again after them.
 */

const Patterns = Schema.Record({ key: Schema.String, value: Schema.String })
const Rules = Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Patterns) })
type Rules = typeof Rules.Type

const decodeConfig = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ permission: Schema.optional(Rules) })))
const READ_MS = 60_000

const contentOf = async (file: FileHandle): Promise<string> => {
  const { buffer } = await file.read({ buffer: Buffer.alloc((await file.stat()).size), position: 0 })
  return buffer.toString()
}

/** The user's rules in a folder. They come from many files and from remote ones, so opencode is asked for them. */
const readRules = async (
  command: string,
  args: ReadonlyArray<string>,
  place: { readonly cwd: string; readonly env: Environment },
  signal: AbortSignal,
): Promise<Rules> => {
  // opencode exits before a pipe has taken a long config. The file has no name left by the time it is written.
  const path = join(tmpdir(), `heddle-opencode-${randomUUID()}`)
  const file = await open(path, "wx+", 0o600)
  try {
    await rm(path)
    const limits = { signal, timeout: READ_MS, killSignal: "SIGKILL" } as const
    const child = spawn(command, [...args, "debug", "config"], {
      ...place,
      ...asOwned(place.env),
      ...limits,
      stdio: ["ignore", file.fd, "ignore"],
    })
    const [code] = await once(child, "exit")
    if (code !== 0) throw new Error(code === null ? "it did not finish" : `it exited with code ${code}`)
    const config = decodeConfig(await contentOf(file))
    return Option.getOrThrowWith(config, () => new Error("its output was not a config")).permission ?? {}
  } finally {
    await file.close()
  }
}

/** Edits, commands, MCP tools, whose names have a `_`, and whatever pattern may stand for one of them. */
const needsConsent = (permission: string): boolean => /^(edit|bash)$|[_*?]/.test(permission)

/** opencode prints `***` for the action of a pattern such as `*secret*`, so all else counts as a denial. */
const restated = (permission: string, action: string): string => {
  if (action === "allow") return needsConsent(permission) ? "ask" : "allow"
  return action === "ask" ? "ask" : "deny"
}

/** Every key is spelled in a way that no user does, so it goes last. To opencode, `bash *` matches just `bash`. */
export const rulesOver = (own: Rules): Rules => {
  const entries = Object.entries(own)
  const inForce = entries.slice(entries.findLastIndex(([key, rule]) => key === "*" && rule === "allow") + 1)
  const again = inForce.map(([permission, rule]) => [
    `${permission} *`,
    Predicate.isString(rule)
      ? restated(permission, rule)
      : Object.fromEntries(Object.entries(rule).map(([pattern, action]) => [pattern, restated(permission, action)])),
  ])
  // A subagent's requests never reach a client, and hang.
  return { "edit** *": "ask", "bash** *": "ask", "*_** *": "ask", ...Object.fromEntries(again), "tas? *": "deny" }
}

const CONFIG = JSON.stringify({
  // Without this, a declined call ends the turn and the model never answers.
  experimental: { continue_loop_on_deny: true },
  // The summary that the thread shows then stands for all that came before it.
  compaction: { tail_turns: 0 },
})

/**
 * Around a private folder opencode finds the boundary's repository, and would copy the threads' files into snapshots of
 * its own. The config is edited as text, since the user's may have comments.
 */
const configIn = (folder: string | null, config: string): string =>
  folder === null || privateRootOf(folder) === null ? config : config.replace("{", '{"snapshot":false,')

const launch: Program["launch"] = ({ command, args, launcher, env }, session) =>
  Effect.tryPromise({
    try: async (signal) => {
      const own = session === null ? {} : await readRules(command, launcher, { cwd: session.cwd, env }, signal)
      const settings = {
        OPENCODE_CONFIG_CONTENT: configIn(session?.cwd ?? null, env.OPENCODE_CONFIG_CONTENT || CONFIG),
        OPENCODE_PERMISSION: JSON.stringify(rulesOver(own)),
        // It reports neither, so the model would get less than the thread shows.
        OPENCODE_DISABLE_AUTOCOMPACT: "1",
        OPENCODE_DISABLE_PRUNE: "1",
      }
      return { command, args, env: { ...env, ...settings } }
    },
    catch: (cause) =>
      Predicate.hasProperty(cause, "syscall")
        ? spawnFailure(command, cause)
        : new ProviderFailed({
            message: `opencode's permission rules could not be read (${cause}). Run \`opencode debug config\` in the thread's folder, and fix what it reports.`,
          }),
  })

const COMMAND_MS = 60_000

/** It offers no `session/delete`, but a command. */
const removeSessions = ({ command, launcher, env }: CommandLine): RemoveSessions => {
  const run = (...words: ReadonlyArray<string>) =>
    Effect.acquireUseRelease(
      // Where Heddle runs, it would load that project's plugins.
      Effect.sync(() => new ProcessTree(command, [...launcher, ...words], { cwd: tmpdir(), env })),
      ({ child }) =>
        Effect.tryPromise({
          try: async () => {
            child.stdin.destroy()
            const exited = once(child, "exit", { signal: AbortSignal.timeout(COMMAND_MS) })
            const [[code], out, err] = await Promise.all([exited, text(child.stdout), text(child.stderr)])
            return { passed: code === 0, out: out.trim(), err: stripVTControlCharacters(err).trim() }
          },
          catch: (cause) => new ProviderFailed({ message: `\`opencode ${words.join(" ")}\` failed (${cause}).` }),
        }),
      (tree) => Effect.promise(() => tree.end()),
    )

  return (sessionIds) =>
    Effect.gen(function* () {
      const removals = yield* removeEach(sessionIds, (sessionId) =>
        Effect.map(run("session", "delete", sessionId), ({ passed, err }): Removal => {
          if (passed) return "removed"
          return err.includes("Session not found") ? "absent" : { kept: `opencode said: ${err}` }
        }),
      )
      if ([...removals.values()].includes("removed")) yield* dropDeletedRows((yield* run("db", "path")).out)
      return removals
    })
}

const hasTodos = Schema.is(Schema.Struct({ todos: Steps }))
const hasExitCode = Schema.is(Schema.Struct({ metadata: Schema.Struct({ exit: Schema.Number }) }))
const hasDeletions = Schema.is(
  Schema.Struct({ files: Schema.Array(Schema.Struct({ filePath: Schema.String, type: Schema.String })) }),
)

const annotate = (call: ToolCall): KnownCall => {
  const { name, rawInput, rawOutput } = call
  const files = hasDeletions(rawInput) ? rawInput.files : []
  return {
    ...call,
    deleted: files.flatMap(({ type, filePath }) => (type === "delete" ? filePath : [])),
    ...(name === "todowrite" && hasTodos(rawInput) && { plan: { text: "", steps: rawInput.todos } }),
    ...(hasExitCode(rawOutput) && { exitCode: rawOutput.metadata.exit }),
  }
}

export const opencode: Program = {
  name: "OpenCode",
  launcherIn: (command, args) => {
    if (!args.includes("acp")) return null
    const launcher = args.slice(0, args.lastIndexOf("acp"))
    return [command, ...launcher].some((word) => /opencode[^/\\]*$/i.test(word)) ? launcher : null
  },
  unrecognised:
    'The agent is opencode, but Heddle cannot read its permission rules through this command line, and would lift a "deny" among them. Give "opencode" as this provider\'s "command", and ["acp"] as its "args".',
  launch,
  removeSessions,
  habits: { compactsInReply: true, keepsCancelledTurns: true, annotate },
}
