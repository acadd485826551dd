export { claudeProvider } from "./provider.ts"
export { type ClaudeTransportOptions, claudeTransport } from "./sdk/transport.ts"
