import type { Provider } from "@heddle/core"
import type { ProviderDefinition } from "@heddle/embed/custom"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** The stand-in for the provider's model. The suite judges by what it receives. */
export interface ConformanceModel {
  /**
   * `http://127.0.0.1:PORT`. It takes any key, and serves streaming requests at `/v1/chat/completions`,
   * `/v1/responses` and `/v1/messages`.
   */
  readonly url: string
  /** The same model as a function, for a provider that speaks none of those protocols. */
  readonly reply: (
    messages: ReadonlyArray<{
      readonly role: "system" | "user" | "assistant"
      readonly text: string
      readonly images?: ReadonlyArray<{ readonly mimeType: string; readonly base64: string }>
    }>,
    options?: { readonly signal?: AbortSignal },
  ) => AsyncIterable<string>
}

export interface ConformanceContext {
  readonly model: ConformanceModel
  /** For the provider's own files. It is empty when a case starts, and lasts through the case's restarts. */
  readonly folder: string
}

export interface OutsideTurn {
  readonly nativeId: string
  readonly cwd: string
  readonly text: string
}

export interface ProviderUnderTest {
  /** Makes the provider, each time that Heddle starts. */
  readonly create: (
    context: ConformanceContext,
  ) =>
    | ProviderDefinition
    | Provider
    | PromiseLike<ProviderDefinition | Provider>
    | Effect.Effect<Provider, unknown, Scope.Scope>
  /** The model that threads select, if the provider needs one named. */
  readonly model?: string
  /** Deletes the provider's own sessions. By default `folder` is emptied. */
  readonly forgetSessions?: (context: ConformanceContext) => unknown
  /** False for a provider with no model behind it. The cases that judge by the model then do not apply. */
  readonly callsModel?: boolean
  /** True for an agent whose tools the scripted model knows. The cases on modes then have it run commands and write files. */
  readonly callsTools?: boolean
  /** True to have `thread.context` set against the requests that the model gets, after a compaction too. */
  readonly countsContext?: boolean
  /** For a provider with `outside`: takes a turn in a session as a person would, in the agent's own program. */
  readonly continueOutside?: (context: ConformanceContext, turn: OutsideTurn) => PromiseLike<unknown>
  /** For an agent with hooks: makes this shell command one that reads each prompt, and blocks it by exit code 2. */
  readonly addPromptHook?: ((context: ConformanceContext, command: string) => unknown) | undefined
  /** True for an agent that tells no client why a hook has blocked a prompt. */
  readonly hidesHookReason?: boolean | undefined
  /** How long a case may take: 60 s by default. */
  readonly timeoutMs?: number
  /** How long the provider gets to stop or to free something: 10 s by default, as in production. */
  readonly stopTimeoutMs?: number
}

export interface ConformanceCase {
  readonly name: string
  /**
   * Rejects with what the provider did wrong. If the case does not apply, it calls `skip` with the
   * reason. The test contexts of vitest and `node:test` both fit.
   */
  readonly run: (test: { readonly skip: (reason: string) => unknown }) => Promise<void>
}
