import type { Messages } from "@anthropic-ai/sdk/resources/beta/messages/messages"
import {
  apiKeyOf,
  type ConnectionOptions,
  type Credential,
  type Env,
  fromVariable,
  type KeyOptions,
  noCredential,
  variable,
} from "../credentials.ts"
import { sdkOptions, serverAt } from "../sdk.ts"

export interface DirectOptions extends ConnectionOptions, KeyOptions {
  readonly transport?: "direct" | undefined
}

export interface VertexOptions extends ConnectionOptions {
  readonly transport: "vertex"
  readonly projectId: string
  readonly region: string
  /** Without it, the SDK looks for Application Default Credentials. */
  readonly accessTokenEnv?: string | undefined
}

export interface AwsCredentials {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string | undefined
}

export interface BedrockOptions extends ConnectionOptions {
  readonly transport: "bedrock"
  readonly region: string
  /** Without them, or AWS's usual variables in `env`, the SDK searches the AWS credential chain. */
  readonly credentials?: AwsCredentials | undefined
}

export type AnthropicOptions = DirectOptions | VertexOptions | BedrockOptions

export interface Client {
  readonly beta: { readonly messages: Pick<Messages, "create"> }
}

export interface Transport {
  readonly name: string
  readonly region: string | null
  readonly defaultModel: string
  readonly credential: Credential
  /** Loads the SDK. Every option that the SDK would otherwise take from the process is given. */
  readonly connect: (secret: string | null) => Promise<Client>
}

const DEFAULT_MODEL = "claude-sonnet-5-5"

const common = (options: ConnectionOptions) =>
  ({ ...sdkOptions(options), webhookKey: null, openTelemetry: false }) as const

const direct = (options: DirectOptions): Transport => ({
  name: options.baseUrl === undefined ? "The Anthropic API" : serverAt(options.baseUrl),
  region: null,
  defaultModel: DEFAULT_MODEL,
  credential: apiKeyOf(options, "ANTHROPIC_API_KEY"),
  connect: async (apiKey) => {
    const { Anthropic } = await import("@anthropic-ai/sdk")
    return new Anthropic({ ...common(options), baseURL: options.baseUrl ?? null, apiKey, authToken: null })
  },
})

/** The SDK never sends its `accessToken` option, and looks for credentials unless it has an auth client. */
const authClientFor = async (token: string) => {
  const { OAuth2Client } = await import("google-auth-library")
  return new OAuth2Client({ credentials: { access_token: token } })
}

const vertex = (options: VertexOptions): Transport => ({
  name: "Vertex AI",
  region: options.region,
  defaultModel: DEFAULT_MODEL,
  credential:
    options.accessTokenEnv === undefined
      ? noCredential("Run `gcloud auth application-default login`, or give the provider an accessTokenEnv.")
      : fromVariable(options.env, options.accessTokenEnv, "Google Cloud access token"),
  connect: async (token) => {
    const { AnthropicVertex } = await import("@anthropic-ai/vertex-sdk")
    const { projectId, region, baseUrl = null } = options
    const authClient = token === null ? null : await authClientFor(token)
    return new AnthropicVertex({ ...common(options), baseURL: baseUrl, projectId, region, authClient })
  },
})

const awsKeysIn = (env: Env): AwsCredentials | undefined => {
  const accessKeyId = variable(env, "AWS_ACCESS_KEY_ID")
  const secretAccessKey = variable(env, "AWS_SECRET_ACCESS_KEY")
  if (accessKeyId === null || secretAccessKey === null) return undefined
  return { accessKeyId, secretAccessKey, sessionToken: variable(env, "AWS_SESSION_TOKEN") ?? undefined }
}

const BEARER_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"

const bedrock = (options: BedrockOptions): Transport => {
  const keys = options.credentials ?? awsKeysIn(options.env)
  return {
    name: "Amazon Bedrock",
    region: options.region,
    defaultModel: `global.anthropic.${DEFAULT_MODEL}`,
    credential:
      keys === undefined && variable(options.env, BEARER_TOKEN) !== null
        ? fromVariable(options.env, BEARER_TOKEN, "Bedrock API key")
        : noCredential("Check the AWS credentials, and that the account may use this model in this region."),
    connect: async (apiKey) => {
      const { AnthropicBedrock } = await import("@anthropic-ai/bedrock-sdk")
      const baseURL = options.baseUrl ?? `https://bedrock-runtime.${options.region}.amazonaws.com`
      const settings = { ...common(options), baseURL, awsRegion: options.region, apiKey }
      if (keys === undefined) return new AnthropicBedrock(settings)
      // Given as a provider, since the SDK would take blank keys as leave to look for others.
      return new AnthropicBedrock({ ...settings, providerChainResolver: async () => async () => keys })
    },
  }
}

export const transportOf = (options: AnthropicOptions): Transport => {
  if (options.transport === "vertex") return vertex(options)
  return options.transport === "bedrock" ? bedrock(options) : direct(options)
}
