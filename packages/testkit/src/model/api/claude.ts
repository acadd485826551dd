import type { Dialect, Fault, HttpError, Refusal } from "../dialect.ts"
import { event } from "../events.ts"
import { messagesDialect } from "../messages.ts"
import { callOf, promptTokens, readRequest } from "./claudeRequest.ts"
import { faultIn } from "./claudeRules.ts"
import { streamMessage } from "./claudeStream.ts"

const invalidRequest = ({ message, code }: Fault): HttpError => ({
  status: 400,
  body: {
    type: "error",
    error: { type: "invalid_request_error", message, ...(code !== undefined && { details: { error_code: code } }) },
  },
})

const claude = (transport: Dialect["transport"], path: Dialect["path"], reject = invalidRequest): Dialect => ({
  transport,
  path,
  parse: (body, headers, path) => callOf(readRequest({ body, headers, path })),
  stream: streamMessage,
  refuse: messagesDialect.refuse,
  rules: {
    faultIn: (request) => faultIn(readRequest(request), transport),
    promptTokens: (request) => promptTokens(readRequest(request)),
    overflow: (size, window) => ({
      reason: "too_long",
      message:
        transport === "bedrock"
          ? "Input is too long for requested model."
          : `prompt is too long: ${size} tokens > ${window} maximum`,
    }),
    reject,
  },
})

/** Google answers for itself, in its own envelope, before a request reaches the model. */
const GOOGLE_REFUSALS: Partial<Record<Refusal, { code: number; status: string; message: string }>> = {
  unauthorized: { code: 401, status: "UNAUTHENTICATED", message: "Request had invalid authentication credentials." },
  rate_limited: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded for online prediction requests." },
}

const vertex: Dialect = {
  ...claude("vertex", /^\/v1\/projects\/[^/]+\/locations\/[^/]+\/publishers\/anthropic\/models\/.+:streamRawPredict$/),
  refuse: (refusal) => {
    const error = GOOGLE_REFUSALS[refusal]
    return error === undefined ? messagesDialect.refuse(refusal) : { status: error.code, body: [{ error }] }
  },
  refuseInStream: (refusal) => ({ event: "error", data: messagesDialect.refuse(refusal).body }),
}

const AWS_REFUSALS: Record<Refusal, readonly [status: number, type: string, message: string]> = {
  unauthorized: [403, "accessDeniedException", "The security token included in the request is invalid."],
  rate_limited: [429, "throttlingException", "Too many tokens, please wait before trying again."],
  server_error: [500, "internalServerException", "The system encountered an unexpected error during processing."],
  too_long: [400, "validationException", "Input is too long for requested model."],
}

/** It streams plain events, in the form into which the SDK turns AWS's binary frames. */
const bedrock: Dialect = {
  ...claude("bedrock", /^\/model\/.+\/invoke-with-response-stream$/, ({ message }) => ({
    status: 400,
    body: { message },
  })),
  refuse: (refusal) => {
    const [status, , message] = AWS_REFUSALS[refusal]
    return { status, body: { message } }
  },
  refuseInStream: (refusal) => {
    const [, type, message] = AWS_REFUSALS[refusal]
    return event("error", { error: { type, message } })
  },
}

export const claudeDialects: ReadonlyArray<Dialect> = [claude("direct", "/v1/messages"), vertex, bedrock]
