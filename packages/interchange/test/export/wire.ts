/* A history as a flat list of blocks, since each API joins and splits messages in its own way. */

const fromClaude = (role, block) => {
  switch (block.type) {
    case "text":
      return [role, block.text]
    case "image":
      return ["image", block.source.media_type, Buffer.from(block.source.data, "base64").length]
    case "thinking":
      return ["thinking", block.thinking, block.signature]
    case "redacted_thinking":
      return ["redacted", block.data]
    case "tool_use":
      return ["call", block.id, block.name, block.input]
    case "tool_result":
      return ["result", block.tool_use_id, block.content, block.is_error === true]
    default: {
      const { cache_control: _, ...signed } = block
      return [block.type, signed]
    }
  }
}

const fromChat = ({ role, content, tool_calls = [], tool_call_id, reasoning_content }) => {
  if (role === "system") return []
  if (role === "tool") return [["result", tool_call_id, content]]
  const parts = typeof content === "string" ? [{ text: content }] : (content ?? [])
  return [
    ...(reasoning_content === undefined ? [] : [["thinking", reasoning_content, null]]),
    ...parts.map(({ text, image_url }) => {
      if (image_url === undefined) return [role, text]
      const [, mimeType, data] = /^data:(.*);base64,(.*)$/.exec(image_url.url)
      return ["image", mimeType, Buffer.from(data, "base64").length]
    }),
    ...tool_calls.map(({ id, function: called }) => ["call", id, called.name, JSON.parse(called.arguments)]),
  ]
}

const fromResponses = (item) => {
  switch (item.type) {
    case "reasoning":
      return [["thinking", item.summary[0]?.text ?? "", item.encrypted_content]]
    case "function_call":
      return [["call", item.call_id, item.name, JSON.parse(item.arguments)]]
    case "function_call_output":
      return [["result", item.call_id, item.output]]
    default: {
      const content = item.content.map(({ text, image_url: url }) => ({ text, image_url: url && { url } }))
      return fromChat({ role: item.role, content })
    }
  }
}

export const blocksSent = ({ transport, body }) => {
  if (transport === "responses") return body.input.flatMap(fromResponses)
  return transport === "openai"
    ? body.messages.flatMap(fromChat)
    : body.messages.flatMap(({ role, content }) => content.map((block) => fromClaude(role, block)))
}

export const blocksOfSnapshot = ({ messages }, transport) =>
  messages.flatMap(({ role, content }) =>
    content.map((block) => {
      switch (block.type) {
        case "text":
          return [role, block.text]
        case "image":
          return ["image", block.mimeType, block.size]
        case "thinking":
          return ["thinking", block.text, block.signature]
        case "redacted_thinking":
          return ["redacted", block.data]
        case "tool_call":
          // No API takes arguments that are not an object.
          return [
            "call",
            block.id,
            block.name,
            typeof block.input === "string" ? { INVALID_JSON: block.input } : block.input,
          ]
        case "tool_result":
          return ["result", block.callId, block.output, ...(transport === "direct" ? [block.isError] : [])]
        default:
          return [block.type, block.block]
      }
    }),
  )
