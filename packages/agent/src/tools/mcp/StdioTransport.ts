import { once } from "node:events"
import { type McpServer, ProcessTree } from "@heddle/core"
import { getDefaultEnvironment } from "@modelcontextprotocol/sdk/client/stdio.js"
import { ReadBuffer, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js"
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js"
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js"

const STDERR_KEPT = 8_000

type StdioServer = Extract<McpServer, { transport: "stdio" }>

/** The SDK's own transport ends only the process that it started, which is often a launcher such as `npx`. */
export class StdioTransport implements Transport {
  onclose?: Transport["onclose"]
  onmessage?: Transport["onmessage"]
  readonly #server: StdioServer
  readonly #cwd: string
  readonly #buffer = new ReadBuffer()
  #process: ProcessTree | undefined

  constructor(server: StdioServer, cwd: string) {
    this.#server = server
    this.#cwd = cwd
  }

  /** Whole lines only, since half of a secret would not be recognised as one. */
  get lastWords(): string {
    const tail = this.#process?.tail ?? ""
    const lines = tail.split("\n").slice(tail.length < STDERR_KEPT ? 0 : 1)
    return lines.slice(-20).join("\n").trim()
  }

  async start(): Promise<void> {
    const { command, args, env } = this.#server
    const options = { cwd: this.#cwd, env: { ...getDefaultEnvironment(), ...env } }
    this.#process = new ProcessTree(command, args, options).keepTail(STDERR_KEPT)
    const { child } = this.#process
    child.once("close", () => this.onclose?.())
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk))
    await once(child, "spawn")
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#process?.child.stdin.write(serializeMessage(message))
  }

  async close(): Promise<void> {
    this.#process?.child.stdin.end()
    await this.#process?.end()
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk)
    } catch (error) {
      this.#process?.addToTail(`\nHeddle stopped the server: ${error}`)
      void this.close()
      return
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage()
        if (message === null) return
        this.onmessage?.(message)
      } catch {
        // Many servers print a banner or a log line among their messages.
      }
    }
  }
}
