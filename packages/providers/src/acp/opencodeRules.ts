import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type FileHandle, open, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { asOwned } from "@heddle/core"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Environment } from "../environment.ts"

/*
 * opencode asks for nothing by default, so Heddle adds rules. They are merged over the user's by key, and the last rule
 * that matches wins, so by themselves they would lift a `deny`. Hence the user's rules are said again after them.
 */

const Patterns = Schema.Record({ key: Schema.String, value: Schema.String })
const Rules = Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Patterns) })
export type Rules = typeof Rules.Type

const decodeConfig = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ permission: Schema.optional(Rules) })))
const READ_MS = 60_000

/** The arguments that come before opencode's own, or null for a command line that does not look like `opencode acp`. */
export const opencodeArguments = (command: string, args: ReadonlyArray<string>): ReadonlyArray<string> | null => {
  if (!args.includes("acp")) return null
  const launch = args.slice(0, args.lastIndexOf("acp"))
  return [command, ...launch].some((word) => /opencode[^/\\]*$/i.test(word)) ? launch : null
}

const contentOf = async (file: FileHandle): Promise<string> => {
  const { buffer } = await file.read({ buffer: Buffer.alloc((await file.stat()).size), position: 0 })
  return buffer.toString()
}

/** The user's rules in a folder. They come from many files and from remote ones, so opencode is asked for them. */
export const readRules = async (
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
