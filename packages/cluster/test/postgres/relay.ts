import { once } from "node:events"
import { connect, createServer, type Socket } from "node:net"
import * as Effect from "effect/Effect"

/** Takes over one connection, from a chunk that the client sent. Nothing more of it is passed on by itself. */
type Fault = (connection: { readonly client: Socket; readonly server: Socket; readonly chunk: Buffer }) => void

/** Stands between a store and its server. */
export const startRelay = (url: string) =>
  Effect.gen(function* () {
    const sockets = new Set<Socket>()
    let trap: { text: string; fault: Fault } | null = null
    let isShut = false
    const count = { open: 0, most: 0 }

    const relay = createServer((client) => {
      if (isShut) return client.destroy()
      count.most = Math.max(count.most, ++count.open)
      client.once("close", () => count.open--)
      const server = connect(Number(new URL(url).port), "127.0.0.1")
      for (const socket of [client, server]) sockets.add(socket.setNoDelay().on("error", () => {}))
      const endServer = () => server.destroy()
      server.pipe(client)
      client.on("close", endServer).on("data", function pass(chunk) {
        if (trap === null || !chunk.includes(trap.text)) return server.write(chunk)
        const { fault } = trap
        trap = null
        client.off("close", endServer).off("data", pass)
        server.unpipe(client).resume()
        fault({ client, server, chunk })
      })
    }).listen(0, "127.0.0.1")
    const cutAll = () => {
      for (const socket of sockets) socket.destroy()
    }
    yield* Effect.addFinalizer(() => Effect.sync(() => [cutAll(), relay.close()]))
    yield* Effect.promise(() => once(relay, "listening"))

    return {
      url: Object.assign(new URL(url), { port: relay.address().port }).href,
      /** The most connections that have been open at once. */
      mostOpen: () => count.most,
      /** For the next chunk that holds the text. */
      on: (text: string, fault: Fault) => {
        trap = { text, fault }
      },
      /** Cuts every connection, and refuses new ones until `reopen`. */
      shut: () => {
        isShut = true
        cutAll()
      },
      reopen: () => {
        isShut = false
      },
    }
  })
