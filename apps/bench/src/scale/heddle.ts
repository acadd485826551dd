import { randomUUID } from "node:crypto"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { Agent, request } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { CallName, MethodInput } from "@heddle/client/methods"
import type { Output } from "@heddle/contracts"
import { type Server, startServer } from "../processes/child.ts"
import { root } from "../processes/paths.ts"

export const scratchFolder = async (): Promise<{ readonly path: string } & AsyncDisposable> => {
  const path = await mkdtemp(join(tmpdir(), "heddle-scale-"))
  return { path, [Symbol.asyncDispose]: () => rm(path, { recursive: true, force: true }) }
}

export interface Served extends AsyncDisposable {
  readonly pid: number
  readonly url: string
  readonly token: string
  readonly call: <Name extends CallName>(method: Name, input: MethodInput<Name>) => Promise<Output<Name>>
  /** Gives the answer as it arrived, in pieces and unparsed. */
  readonly post: (method: CallName, input: object) => Promise<ReadonlyArray<Buffer>>
}

interface ServeOptions {
  readonly token?: string
  readonly flags?: ReadonlyArray<string>
  /** The folder that holds `dist/`, if it is not this checkout. */
  readonly build?: string | undefined
}

/** The built binary on a data folder. Node's own options are handed on, so that --cpu-prof profiles it. */
export const serve = async (
  data: string,
  config: object = { providers: {} },
  { token = randomUUID(), flags = [], build = root }: ServeOptions = {},
): Promise<Served> => {
  await writeFile(join(data, "config.json"), JSON.stringify(config))
  const args = [...process.execArgv, join(build, "dist", "heddle.js"), "serve", "--data", data, "--port", "0"]
  const launch = { command: process.execPath, args: [...args, ...flags], home: data, env: { HEDDLE_TOKEN: token } }
  return servedBy(await startServer(launch), token)
}

/** The calls to a server that has Heddle's routes. */
export const servedBy = ({ url, pid, stop }: Server, token: string): Served => {
  // With a timeout, the agent drops an idle connection before the server does.
  const agent = new Agent({ keepAlive: true, timeout: 600_000 })
  const post: Served["post"] = (method, input) =>
    new Promise((resolve, reject) => {
      const options = { method: "POST", agent, headers: { authorization: `Bearer ${token}` } }
      const sending = request(`${url}/api/${method}`, options, (response) => {
        const pieces: Array<Buffer> = []
        response.on("data", (piece) => pieces.push(piece)).on("error", reject)
        response.on("end", () =>
          response.statusCode === 200 ? resolve(pieces) : reject(new Error(`${method}: ${Buffer.concat(pieces)}`)),
        )
      })
      sending.on("error", reject).end(JSON.stringify(input))
    })
  return {
    pid,
    url,
    token,
    post,
    call: async (method, input) => JSON.parse(Buffer.concat(await post(method, input)).toString()),
    [Symbol.asyncDispose]: async () => {
      agent.destroy()
      await stop()
    },
  }
}
