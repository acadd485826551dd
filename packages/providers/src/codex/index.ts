export { codexProvider } from "./provider.ts"
export { type CodexTransportOptions, codexTransport } from "./transport.ts"
