export type { AcpOptions } from "./program.ts"
export { removeByProgram } from "./programs.ts"
export { acpProvider } from "./provider.ts"
export { acpTransport } from "./transport.ts"
