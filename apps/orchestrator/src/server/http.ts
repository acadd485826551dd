import type { IncomingMessage, ServerResponse } from "node:http"
import { type HeddleError, MethodNotFound } from "@heddle/contracts"
import { type Gateway, methodNamed, parseRequest, reportBug } from "@heddle/embed/rpc"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { answerMetrics, countRefusal } from "../telemetry/measured.ts"
import { type Access, bearerTokens } from "./access.ts"
import { readBody } from "./body.ts"
import { challengeHeader, proofHeader, proofOf } from "./discovery.ts"
import { answerExplorer, explorerFileAt } from "./explorer.ts"
import { openApiDocument } from "./openapi.ts"
import { sendError, sendEvents, sendJson } from "./respond.ts"
import type { Claim, Room } from "./room.ts"

export interface HttpOptions {
  readonly access: Access
  readonly gateway: Gateway
  readonly room: Room
  /** What the server proves that it knows, to a client that found it through the data folder. */
  readonly identity: string
  /** The folder of the built thread explorer, if it is served. */
  readonly explorer?: string | undefined
  /** Set if the connection is one too many. Probes of health are answered all the same. */
  readonly refusal?: HeddleError | undefined
}

export const pathOf = (request: IncomingMessage): string => request.url?.split("?", 1)[0] ?? ""

const apiPrefix = "/api/"

const routes = "GET /, POST /api/<method>, GET /openapi.json, GET /healthz, GET /metrics, and a WebSocket at /rpc"

const answerPreflight = (request: IncomingMessage, response: ServerResponse) =>
  Effect.sync(() => {
    response.writeHead(204, {
      "access-control-allow-methods": "GET, POST",
      "access-control-allow-headers":
        request.headers["access-control-request-headers"] ?? "authorization, content-type",
      "access-control-max-age": "600",
    })
    response.end()
  })

const answerHealth = (identity: string, request: IncomingMessage, response: ServerResponse) => {
  const challenge = request.headers[challengeHeader]
  if (typeof challenge === "string") response.setHeader(proofHeader, proofOf(identity, challenge))
  return sendJson(response, 200, { status: "ready" })
}

const answerMethod = (
  gateway: Gateway,
  name: string,
  claim: Claim,
  request: IncomingMessage,
  response: ServerResponse,
): Effect.Effect<void, HeddleError> => {
  const method = methodNamed(name)
  if (Either.isLeft(method)) return Effect.fail(method.left)
  return Effect.flatMap(readBody(request, claim), (body) => {
    const input = parseRequest(body)
    if (Either.isLeft(input)) return Effect.fail(input.left)
    if (method.right.streams) return sendEvents(response, (take) => gateway.follow(name, input.right, take))
    return Effect.flatMap(gateway.call(name, input.right), (answer) => sendJson(response, 200, answer))
  })
}

const route = (
  { refusal, access, gateway, identity, explorer }: HttpOptions,
  claim: Claim,
  request: IncomingMessage,
  response: ServerResponse,
): Effect.Effect<void, HeddleError> => {
  const { headers, method: verb } = request
  const path = pathOf(request)
  const reads = verb === "GET" || verb === "HEAD"

  response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff")
  if (refusal !== undefined) response.setHeader("connection", "close")
  const admitted = access.admit(headers)
  if (Either.isLeft(admitted)) return admitted
  if (headers.origin !== undefined) response.setHeader("access-control-allow-origin", headers.origin)
  if (verb === "OPTIONS") return answerPreflight(request, response)
  if (reads && path === "/healthz") return answerHealth(identity, request, response)
  if (refusal !== undefined) return Effect.fail(refusal)
  if (reads && path === "/openapi.json") return sendJson(response, 200, openApiDocument())
  const file = reads ? explorerFileAt(path) : undefined
  if (explorer !== undefined && file !== undefined) return answerExplorer(explorer, file, response)

  const authorized = access.authorize(bearerTokens(headers))
  if (Either.isLeft(authorized)) return authorized
  if (reads && path === "/metrics") return answerMetrics(response)
  if (verb === "POST" && path.startsWith(apiPrefix)) {
    return answerMethod(gateway, path.slice(apiPrefix.length), claim, request, response)
  }
  return new MethodNotFound({ message: `There is no such route. The server has ${routes}.` })
}

const refusals = new Set<HeddleError["_tag"]>(["Unauthorized", "ForeignHost", "ForeignOrigin"])

/** The path is never logged, since a careless client may have put its token there. */
const answerFailure = (cause: Cause.Cause<HeddleError>, request: IncomingMessage, response: ServerResponse) =>
  Effect.failCause(cause).pipe(
    Effect.tapError(({ _tag }) =>
      refusals.has(_tag)
        ? Effect.annotateLogs(Effect.logWarning("Request refused"), { error: _tag, from: request.socket.remoteAddress })
        : Effect.void,
    ),
    Effect.catchAllDefect((defect) => reportBug(Cause.die(defect))),
    Effect.tapError(countRefusal),
    Effect.catchAll((error) => sendError(response, error)),
  )

/** Answers one request, also one that a shutdown interrupts. */
export const answerHttp = (
  options: HttpOptions,
  request: IncomingMessage,
  response: ServerResponse,
): Effect.Effect<void> =>
  Effect.uninterruptibleMask((restore) => {
    const claim = options.room()
    return Effect.matchCauseEffect(restore(Effect.suspend(() => route(options, claim, request, response))), {
      onSuccess: () => Effect.sync(claim.release),
      onFailure: (cause) => {
        claim.release()
        return answerFailure(options.gateway.toldAs(cause), request, response)
      },
    })
  })
