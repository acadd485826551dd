import { type InitializeRequest, PROTOCOL_VERSION } from "@agentclientprotocol/sdk/unstable"
import { type ProviderError, ProviderFailed } from "@heddle/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Transport } from "../transport.ts"
import { Handshake } from "./frames.ts"
import { connect, type Link } from "./link.ts"
import type { Habits } from "./program.ts"
import { habitsOf } from "./programs.ts"

/** A running agent, and what it has said of itself. */
export interface Agent extends Link, Habits {
  readonly name: string
  readonly version: string | undefined
  /** Its own words on how to log in. */
  readonly login: string | undefined
  /** The ids of the ways in which it can log in by itself. */
  readonly authMethods: ReadonlyArray<string>
  readonly takesSystemPrompt: boolean
  readonly reopensBy: "session/resume" | "session/load" | null
  readonly forks: boolean
  readonly deletes: boolean
  readonly takesImages: boolean
  readonly takesMcp: { readonly http: boolean; readonly sse: boolean }
}

/** Heddle offers no files and no terminal: the agent works in the folder itself. */
const HELLO = {
  protocolVersion: PROTOCOL_VERSION,
  clientCapabilities: { session: { compaction: {} }, elicitation: { form: {} } },
} satisfies InitializeRequest

export const startAgent = (transport: Transport): Effect.Effect<Agent, ProviderError, Scope.Scope> =>
  Effect.gen(function* () {
    const link = yield* connect(transport)
    const handshake = yield* Effect.catchTag(
      link.call("initialize", HELLO, Handshake),
      "Rejected",
      ({ message }) => new ProviderFailed({ message: `The agent refused to start: ${message}` }),
    )
    const { protocolVersion, agentInfo, authMethods = [], agentCapabilities: offers } = handshake
    const name = agentInfo?.title ?? agentInfo?.name ?? "The agent"
    if (protocolVersion !== PROTOCOL_VERSION) {
      const message = `${name} speaks version ${protocolVersion} of ACP, and Heddle version ${PROTOCOL_VERSION}. Update the older one.`
      return yield* new ProviderFailed({ message })
    }
    const byLoad = offers?.loadSession === true ? "session/load" : null
    return {
      ...link,
      ...habitsOf(agentInfo?.name),
      name,
      version: agentInfo?.version,
      login: authMethods[0]?.description ?? authMethods[0]?.name,
      authMethods: authMethods.flatMap(({ id, type }) => (id === undefined || type === "terminal" ? [] : id)),
      takesSystemPrompt: offers?.sessionCapabilities?.systemPrompt !== undefined,
      reopensBy: offers?.sessionCapabilities?.resume === undefined ? byLoad : "session/resume",
      forks: offers?.sessionCapabilities?.fork !== undefined,
      deletes: offers?.sessionCapabilities?.delete !== undefined,
      takesImages: offers?.promptCapabilities?.image === true,
      takesMcp: { http: offers?.mcpCapabilities?.http === true, sse: offers?.mcpCapabilities?.sse === true },
    }
  })
