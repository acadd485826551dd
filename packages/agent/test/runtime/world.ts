import type { ThreadProjection } from "@heddle/contracts"
import type { Block, BuiltInHarness, ModelRequest } from "@heddle/testkit"

export const ANTHROPIC = ["direct", "vertex", "bedrock"] as const
export const TRANSPORTS = [...ANTHROPIC, "openai", "responses"] as const

export const fullAccess = { runtimeMode: "full-access" } as const

export const image = {
  name: "pixel.png",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
}

export const on = (instanceId: string, model?: string) => ({ modelSelection: { instanceId, model } })

export const say = (text: string): Block => ({ type: "text", text })
export const call = (name: string, input: object | string): Block => ({ type: "tool_call", name, input })

/** A window of 32,000 tokens, of which 28,000 are usable. */
export const smallWindow = (model = "claude-sonnet-5-5") => ({
  model,
  models: { [model]: { limit: { context: 32_000, output: 4000 } } },
})

export const last = (heddle: BuiltInHarness): ModelRequest => heddle.model.requests.at(-1)

export const toolOutputs = (request: ModelRequest) =>
  request.messages.filter(({ role }) => role === "tool").map(({ text }) => text)

/** The content blocks of a Messages API request. */
export const blocksIn = (request: ModelRequest, ...types: ReadonlyArray<string>) =>
  request.body.messages.flatMap(({ content }) => content).filter((block) => types.includes(block?.type))

/** The betas of a request, wherever its transport puts them. */
export const betasOf = ({ headers, body }: ModelRequest): string =>
  `${headers["anthropic-beta"] ?? ""} ${body.anthropic_beta ?? ""}`

export const ofType = ({ turnItems }: ThreadProjection, type: string) => turnItems.filter((item) => item.type === type)

export const noticesOf = (projection: ThreadProjection) => ofType(projection, "notice").map(({ code }) => code)
