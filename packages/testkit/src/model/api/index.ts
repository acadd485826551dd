import type { Dialect } from "../dialect.ts"
import { chatDialect } from "./chat.ts"
import { chatVendorDialects } from "./chatVendors.ts"
import { claudeDialects } from "./claude.ts"
import { responsesApiDialect } from "./responsesApi.ts"

export { type ChatVendor, FLAGGED, MINUTE_ALLOWANCE, OLLAMA_WINDOW } from "./chatVendors.ts"
export { UNVERIFIED_KEY } from "./responsesApi.ts"
export { IMAGE_TOKENS } from "./tokens.ts"

/** The model APIs as the built-in agent uses them, each as strict as the real one. */
export const modelApiDialects: ReadonlyArray<Dialect> = [
  ...claudeDialects,
  chatDialect,
  responsesApiDialect,
  ...chatVendorDialects,
]

/** For each transport, the config file's entry for a scripted model at `url`. `env` holds their made-up keys. */
export const modelEndpoints = (url: string) =>
  ({
    direct: { driver: "anthropic", baseUrl: url },
    vertex: {
      driver: "anthropic",
      transport: "vertex",
      projectId: "scripted",
      region: "global",
      accessTokenEnv: "VERTEX_ACCESS_TOKEN",
      baseUrl: `${url}/v1`,
    },
    bedrock: { driver: "anthropic", transport: "bedrock", region: "us-east-1", baseUrl: url },
    openai: { driver: "openai", baseUrl: `${url}/v1` },
    responses: { driver: "openai", api: "responses", baseUrl: `${url}/openai/v1` },
    env: {
      ANTHROPIC_API_KEY: "made-up-anthropic-key",
      VERTEX_ACCESS_TOKEN: "made-up-vertex-token",
      AWS_ACCESS_KEY_ID: "MADEUPAWSKEYID",
      AWS_SECRET_ACCESS_KEY: "made-up-aws-secret",
    },
  }) as const
