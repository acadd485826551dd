import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import type { Dialect, ServerSentEvent } from "./dialect.ts"
import { receivedHistory } from "./history.ts"
import { directedByPrompt, type ModelRequest, type Script } from "./script.ts"

export interface ScriptedModel {
  /** `http://127.0.0.1:PORT` */
  readonly url: string
  /** Every model request so far, oldest first. */
  readonly requests: ReadonlyArray<ModelRequest>
  /** Waits until one more reply is being held. */
  readonly held: Effect.Effect<void>
  /** Lets every held reply end. */
  readonly release: Effect.Effect<void>
}

const writeEvents = (response: ServerResponse, events: ReadonlyArray<ServerSentEvent>): void => {
  for (const { event, data } of events) response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`)
}

const writeJson = (response: ServerResponse, status: number, body: unknown): void => {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
}

const listen = (server: Server): Effect.Effect<string, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<string>((resume) => {
      server.listen(0, "127.0.0.1", () => {
        const address = server.address()
        resume(
          typeof address === "object" && address !== null
            ? Effect.succeed(`http://127.0.0.1:${address.port}`)
            : Effect.dieMessage("The scripted model got no port"),
        )
      })
    }),
    () => Effect.sync(() => server.close().closeAllConnections()),
  )

/** A model API on loopback. Closing the scope fails the test if a request could not be understood. */
export const scriptedModel = (
  dialects: ReadonlyArray<Dialect>,
  script: Script = directedByPrompt,
): Effect.Effect<ScriptedModel, never, Scope.Scope> =>
  Effect.gen(function* () {
    const requests: Array<ModelRequest> = []
    const faults: Array<unknown> = []
    const heldReplies: Array<() => void> = []
    const holds = yield* Queue.unbounded<void>()

    const answer = (incoming: IncomingMessage, raw: string, response: ServerResponse): void => {
      const path = incoming.url?.split("?")[0]
      const dialect = dialects.find((candidate) => candidate.path === path)
      if (dialect === undefined) {
        writeJson(response, 404, { error: { message: `No dialect serves ${path}` } })
        return
      }
      const body: unknown = JSON.parse(raw)
      const call = dialect.parse(body, incoming.headers)
      const request = { ...call, history: receivedHistory(call.messages), body }
      requests.push(request)

      const reply = script(request)
      if ("refusal" in reply) {
        const refusal = dialect.refuse(reply.refusal)
        writeJson(response, refusal.status, refusal.body)
        return
      }
      const { opening, closing } = dialect.stream(reply, { body, serial: requests.length })
      const close = (): void => {
        writeEvents(response, closing)
        response.end()
      }
      writeEvents(response.writeHead(200, { "content-type": "text/event-stream" }), opening)
      if (reply.hold === true) {
        heldReplies.push(close)
        holds.unsafeOffer()
      } else close()
    }

    const server = createServer((incoming, response) => {
      text(incoming)
        .then((raw) => answer(incoming, raw, response))
        .catch((fault: unknown) => {
          // An agent that is killed in mid-request is not the script's fault.
          if (incoming.complete) faults.push(fault)
          response.destroy()
        })
    })
    yield* Effect.addFinalizer(() => (faults.length === 0 ? Effect.void : Effect.die(faults[0])))

    return {
      url: yield* listen(server),
      requests,
      held: Queue.take(holds),
      release: Effect.sync(() => {
        for (const close of heldReplies.splice(0)) close()
      }),
    }
  })
