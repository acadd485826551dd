import { once } from "node:events"
import { createRequire } from "node:module"
import { pathToFileURL } from "node:url"
import { Worker } from "node:worker_threads"
import { ProviderNotInstalled } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

const PACKAGE = "@anthropic-ai/claude-agent-sdk"

export const loadSdk = Effect.tryPromise({
  try: () => import("@anthropic-ai/claude-agent-sdk"),
  catch: () =>
    new ProviderNotInstalled({
      message: `The Claude Agent SDK could not be loaded. Install it next to Heddle with \`npm install ${PACKAGE}\`.`,
    }),
})

export const binaryMissing = (command: string | undefined): ProviderNotInstalled =>
  new ProviderNotInstalled({
    message:
      command === undefined
        ? `The Claude Agent SDK has no Claude Code binary that runs here. Run \`npm install --include=optional ${PACKAGE}\`, or set this provider's "command".`
        : `Claude Code could not be run as "${command}". Correct this provider's "command", or remove it to use the SDK's own binary.`,
  })

/** Source text, since a bundle would leave a worker's file behind. It has to run as a script and as a module. */
const FORK = `import("node:worker_threads").then(async ({ parentPort, workerData: { sdk, sessionId, at } }) => {
  const { forkSession } = await import(sdk)
  parentPort.postMessage((await forkSession(sessionId, { upToMessageId: at })).sessionId)
})`

/** The SDK finds sessions through `process.env`. A worker has its own, so that of this process is left alone. */
export const forkSession = async (configDir: string, sessionId: string, at: string): Promise<string> => {
  const sdk = pathToFileURL(createRequire(import.meta.url).resolve(PACKAGE)).href
  const worker = new Worker(FORK, {
    eval: true,
    execArgv: [],
    env: { CLAUDE_CONFIG_DIR: configDir },
    workerData: { sdk, sessionId, at },
  })
  try {
    const [forkId]: ReadonlyArray<unknown> = await once(worker, "message")
    return Schema.decodeUnknownSync(Schema.String)(forkId)
  } finally {
    await worker.terminate()
  }
}
