import { once } from "node:events"
import { tmpdir } from "node:os"
import { text } from "node:stream/consumers"
import { stripVTControlCharacters } from "node:util"
import { dropDeletedRows, ProcessTree, type Provider, ProviderFailed, type Removal } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Transport } from "../transport.ts"
import { startAgent } from "./agent.ts"
import { saidIn } from "./errors.ts"
import { opencodeArguments } from "./opencodeRules.ts"
import type { AcpTransportOptions } from "./transport.ts"

export type RemoveSessions = NonNullable<Provider["removeSessions"]>

const RESOURCE_NOT_FOUND = -32002
const COMMAND_MS = 60_000

const each = <E>(ids: ReadonlyArray<string>, remove: (id: string) => Effect.Effect<Removal, E>) =>
  Effect.map(
    Effect.forEach(ids, (id) => Effect.map(remove(id), (removal) => [id, removal] as const)),
    (removals) => new Map(removals),
  )

/** By `session/delete`. An agent that does not offer it keeps its sessions, and there is nothing to try again. */
export const removeByProtocol =
  (transport: Transport): RemoveSessions =>
  (sessionIds) =>
    Effect.flatMap(startAgent(transport), (agent) =>
      each(agent.deletes ? sessionIds : [], (sessionId) =>
        agent.call("session/delete", { sessionId }, Schema.Unknown).pipe(
          Effect.as<Removal>("removed"),
          Effect.catchTag("Rejected", (refusal) =>
            Effect.succeed<Removal>(
              refusal.code === RESOURCE_NOT_FOUND ? "absent" : { kept: `${agent.name} said: ${saidIn(refusal)}` },
            ),
          ),
        ),
      ),
    ).pipe(Effect.scoped)

/** opencode offers it only on its command line. Undefined for any other agent. */
export const removeByCommand = ({ command, args = [], env }: AcpTransportOptions): RemoveSessions | undefined => {
  const launch = opencodeArguments(command, args)
  if (launch === null) return undefined
  const run = (...words: ReadonlyArray<string>) =>
    Effect.acquireUseRelease(
      // Where Heddle runs, it would load that project's plugins.
      Effect.sync(() => new ProcessTree(command, [...launch, ...words], { cwd: tmpdir(), env })),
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
      const removals = yield* each(sessionIds, (sessionId) =>
        Effect.map(run("session", "delete", sessionId), ({ passed, err }): Removal => {
          if (passed) return "removed"
          return err.includes("Session not found") ? "absent" : { kept: `opencode said: ${err}` }
        }),
      )
      if ([...removals.values()].includes("removed")) yield* dropDeletedRows((yield* run("db", "path")).out)
      return removals
    })
}
