import { randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import { apiKeyOf, type ConnectionOptions, type KeyOptions, noCredential } from "../credentials.ts"
import { exchange } from "../exchange.ts"
import { rejected } from "../failure.ts"
import type { ModelApi } from "../port.ts"
import { serverAt } from "../sdk.ts"
import { openChat } from "./client.ts"
import { requestBody } from "./request.ts"
import { chatReader } from "./stream.ts"

export interface OpenaiOptions extends ConnectionOptions, KeyOptions {}

const NO_COMPACTION = "Chat completion endpoints have no native compaction."

/** Any model behind OpenAI's Chat Completions API, or a server that imitates it. */
export const openaiApi = (options: OpenaiOptions): ModelApi => {
  const baseUrl = options.baseUrl ?? "https://api.openai.com/v1"
  // OpenAI's key goes to another server only if the options name it.
  const keyless = options.baseUrl !== undefined && options.apiKey === undefined && options.apiKeyEnv === undefined
  const credential = keyless
    ? noCredential("Give the provider an apiKeyEnv that names the variable with its key.")
    : apiKeyOf(options, "OPENAI_API_KEY")
  const name = options.baseUrl === undefined ? "The OpenAI API" : serverAt(baseUrl)
  const endpoint = { name, authRemedy: credential.remedy }

  return {
    transport: "openai",
    region: null,
    defaultModel: null,
    features: () => ({ usable: true, nativeCompaction: NO_COMPACTION, readsThinking: false, bindsThinking: false }),
    missing: Effect.sync(credential.missing),
    send: (request, onEvent) =>
      Effect.gen(function* () {
        if (request.compaction !== undefined || request.messages[0]?.role === "compaction") {
          return yield* rejected(NO_COMPACTION)
        }
        const secret = yield* credential.read
        const body = requestBody(request, baseUrl)
        const open = (signal: AbortSignal) => openChat({ ...options, baseUrl, apiKey: secret }, body, signal)
        const reader = chatReader(request.model, randomBytes(8).toString("hex"))
        return yield* exchange({ endpoint, secret, open, reader }, onEvent)
      }),
  }
}
