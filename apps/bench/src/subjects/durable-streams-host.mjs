// The Durable Streams server with its fastest store, which is memory. It runs beside the installed peers.
import { DurableStreamTestServer } from "@durable-streams/server"

console.log(await new DurableStreamTestServer({ host: "127.0.0.1", port: 0 }).start())
