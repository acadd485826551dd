import type { Provider } from "@heddle/core"
import type { Transport } from "@heddle/providers/transport"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Dialect } from "../model/dialect.ts"

/** An agent program from npm, set up to talk to a scripted model and to nothing else. */
export interface Installation {
  /** Its entry under `providers` in a config file. `env` holds a scratch home and a made-up key. */
  readonly config: { readonly driver: string; readonly env: Readonly<Record<string, string>> }
  /** Starts the real program with `PATH` and that `env`, and nothing inherited. */
  readonly transport: Transport
  /** Deletes the program's own session files. */
  readonly forgetSessions: Effect.Effect<void>
}

export interface Agent {
  /** The name of its transcripts. */
  readonly name: string
  readonly instanceId: string
  readonly dialect: Dialect
  /** `home` is an existing scratch folder. Calling this again with the same one keeps the sessions in it. */
  readonly install: (options: { readonly home: string; readonly modelUrl: string }) => Effect.Effect<Installation>
  /** For one with hooks: gives an installed agent a hook that reads each prompt, until it is installed again. */
  readonly addPromptHook?: (home: string, command: string) => Promise<void>
  readonly hidesHookReason?: boolean
  /** Its driver, on the real transport or on a recording. */
  readonly provider: (transport: Transport) => Effect.Effect<Provider, never, Scope.Scope>
}

/** As both Codex and Claude Code read it. */
export const promptHookJson = (command: string): string =>
  JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks: [{ type: "command", command }] }] } })
