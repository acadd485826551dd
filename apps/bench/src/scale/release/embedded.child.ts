// A program that embeds one build of Heddle. Each request makes its callers take `echo` turns for a while.
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { pathToFileURL } from "node:url"
import type * as Heddle from "heddle"
import { turnLoad } from "./load.ts"

const [, , library = "", data = "", callers] = process.argv

const { open }: typeof Heddle = await import(pathToFileURL(library).href)
const heddle = await open({ data, providers: {} })
const load = await turnLoad(heddle, Number(callers))

const server = createServer(async (request, response) => {
  response.end(JSON.stringify(await load(Number(await json(request)))))
}).listen(0, "127.0.0.1", () => {
  const address = server.address()
  if (typeof address === "object") console.log(`http://127.0.0.1:${address?.port}`)
})

// An orderly exit is what lets --cpu-prof write its profile.
process.on("SIGTERM", () => heddle.close().finally(() => process.exit()))
