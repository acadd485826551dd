/** What a reader of Claude Code's session files needs to show them as the driver would have. */
export { Patch, type ToolResult, type ToolUse } from "./messages.ts"
export { projectFolder } from "./sdk/SessionFile.ts"
export { finishedTool, startedTool } from "./tools.ts"
export { summaryIn } from "./translate.ts"
