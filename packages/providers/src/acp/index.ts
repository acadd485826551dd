export { acpProvider } from "./provider.ts"
export { removeByCommand } from "./remove.ts"
export { type AcpTransportOptions, acpTransport } from "./transport.ts"
