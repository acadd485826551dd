export { jsonChunks } from "./bulk.ts"
export {
  type Gateway,
  makeGateway,
  methodNamed,
  reportBug,
  type TakeFrames,
} from "./gateway.ts"
export { type Method, methods } from "./methods.ts"
export { openRpcSession } from "./session.ts"
export { encodeError, parseRequest } from "./wire.ts"
