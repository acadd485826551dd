export type { AcpOptions } from "./program.ts"
export { removeByProgram as removeByCommand } from "./programs.ts"
export { acpProvider } from "./provider.ts"
export { acpTransport } from "./transport.ts"
