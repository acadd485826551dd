export { jsonChunks } from "./bulk.ts"
export {
  type AbortableGateway,
  abortable,
  attendedBy,
  type Gateway,
  makeGateway,
  methodNamed,
  reportBug,
  type TakeFrames,
} from "./gateway.ts"
export { isStream, type Method, methods } from "./methods.ts"
export { openRpcSession } from "./session.ts"
export { encodeError, parseRequest } from "./wire.ts"
