/** Lines of a Claude Code session. A message's text is its uuid, unless it is given another. */
export const line = (type, uuid, parentUuid, message, more) => ({
  parentUuid,
  type,
  uuid,
  sessionId: "s",
  message,
  ...more,
})
export const user = (uuid, parent, content = uuid, more = {}) => line("user", uuid, parent, { content }, more)
export const reply = (uuid, parent, content = uuid, { id = uuid, output = 5, model = "m", ...more } = {}) =>
  line("assistant", uuid, parent, { id, model, content, usage: { output_tokens: output } }, more)
export const use = (id, name = "Read", input = {}) => [{ type: "tool_use", id, name, input }]
export const result = (id, content, more = {}) => [{ type: "tool_result", tool_use_id: id, content, ...more }]
export const boundary = (uuid, logicalParentUuid, trigger = "manual") =>
  line("system", uuid, null, undefined, {
    subtype: "compact_boundary",
    logicalParentUuid,
    compactMetadata: { trigger },
  })
export const summary = (uuid, parent) => user(uuid, parent, uuid, { isCompactSummary: true })
