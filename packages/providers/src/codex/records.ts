/** What a reader of Codex's rollout files needs to show them as the driver would have. */
export type { NativeItem } from "./frames.ts"
export { finalStatus, PARAGRAPH_BREAK, toItem } from "./items.ts"
export { decodePosition, encodePosition, type Position } from "./position.ts"
export { isScript, Scripts } from "./scripts.ts"
export { COMPACTED as SUBAGENT_COMPACTED } from "./subagents.ts"
export { unreportedItem } from "./unreported.ts"
