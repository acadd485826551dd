import * as Effect from "effect/Effect"
import { exchange } from "../exchange.ts"
import { rejected } from "../failure.ts"
import type { ModelApi } from "../port.ts"
import { withoutAmbientHeaders } from "../sdk.ts"
import { traitsOf } from "./models.ts"
import { objectionTo, requestParams } from "./request.ts"
import { messagesReader } from "./stream.ts"
import { type AnthropicOptions, type Client, transportOf } from "./transports.ts"

export type { AnthropicOptions, AwsCredentials, BedrockOptions, DirectOptions, VertexOptions } from "./transports.ts"

/** Claude through the Messages API: Anthropic's own, Vertex AI's or Amazon Bedrock's. */
export const anthropicApi = (options: AnthropicOptions): ModelApi => {
  const transport = options.transport ?? "direct"
  const { name, region, defaultModel, credential, connect } = transportOf(options)
  const endpoint = { name, authRemedy: credential.remedy }

  // A cloud client is kept for the credentials that it has found. It also remembers having found none,
  // so it is dropped once they are refused.
  let kept: { readonly secret: string | null; readonly client: Promise<Client> } | null = null
  const clientFor = (secret: string | null): Promise<Client> => {
    if (kept?.secret !== secret) kept = { secret, client: connect(secret).then(withoutAmbientHeaders) }
    return kept.client
  }
  const dropClient = Effect.sync(() => {
    kept = null
  })

  return {
    transport,
    region,
    defaultModel,
    features: (model) => {
      const { usable, nativeCompaction, readsThinking, bindsThinking } = traitsOf(model, transport)
      return { usable, nativeCompaction, readsThinking, bindsThinking }
    },
    missing: Effect.sync(credential.missing),
    send: (request, onEvent) =>
      Effect.gen(function* () {
        const traits = traitsOf(request.model, transport)
        const objection = objectionTo(request, traits)
        if (objection !== null) return yield* rejected(objection)

        const secret = yield* credential.read
        const params = requestParams(request, traits)
        const headers = traits.apiVersion === null ? {} : { "anthropic-version": traits.apiVersion }
        const open = async (signal: AbortSignal) =>
          (await clientFor(secret)).beta.messages.create(params, { signal, headers })
        return yield* exchange({ endpoint, secret, open, reader: messagesReader(request) }, onEvent)
      }).pipe(Effect.tapError(({ kind }) => (kind === "unauthorized" ? dropClient : Effect.void))),
  }
}
