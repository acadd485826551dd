import type {
  ChatCompletionContentPart,
  ChatCompletionContentPartText,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions"
import { isBlank, NO_CONTENT, sendableParts, type UserPart, wellFormed } from "../content.ts"
import type { AssistantPart, Message, ModelRequest } from "../port.ts"
import { argumentsOf, plainName, withValidCalls } from "../toolCalls.ts"

/** Each server has its own levels of effort, so the SDK's list of OpenAI's does not bind. */
export type ChatBody = Omit<ChatCompletionCreateParamsStreaming, "reasoning_effort"> & {
  readonly reasoning_effort?: string
}

/** Many chat templates refuse two messages in a row from one side. */
const joinNeighbours = (messages: ReadonlyArray<Message>): ReadonlyArray<Message> => {
  const joined: Array<Message> = []
  for (const message of messages) {
    const last = joined.at(-1)
    if (message.role === "assistant" && !message.parts.some(isSent)) continue
    if (last?.role === "user" && message.role === "user") {
      joined.splice(-1, 1, { role: "user", parts: [...last.parts, ...message.parts] })
    } else if (last?.role === "assistant" && message.role === "assistant") {
      joined.splice(-1, 1, { role: "assistant", parts: [...last.parts, ...message.parts] })
    } else joined.push(message)
  }
  return joined
}

const isSent = (part: AssistantPart): boolean =>
  part.type === "tool_call" || (part.type === "text" && !isBlank(part.text))

/** A plain string where one will do, which is all that some servers take. */
const contentOf = <Part extends ChatCompletionContentPart>(parts: Array<Part>): string | Array<Part> =>
  parts.length === 1 && parts[0]?.type === "text" ? parts[0].text : parts

const userPart = (part: UserPart): ChatCompletionContentPart =>
  part.type === "text" ? part : { type: "image_url", image_url: { url: `data:${part.mimeType};base64,${part.base64}` } }

const assistantMessage = (parts: ReadonlyArray<AssistantPart>): ChatCompletionMessageParam => {
  const texts = parts
    .filter((part) => part.type === "text")
    .map(({ text }): ChatCompletionContentPartText => ({ type: "text", text: wellFormed(text) }))
  const calls = parts.filter((part) => part.type === "tool_call")
  return {
    role: "assistant",
    content: texts.length === 0 ? null : contentOf(texts),
    ...(calls.length > 0 && {
      tool_calls: calls.map((call) => ({
        id: call.id,
        type: "function",
        function: { name: call.name, arguments: JSON.stringify(argumentsOf(call)) },
      })),
    }),
  }
}

const chatMessages = (message: Message): ReadonlyArray<ChatCompletionMessageParam> => {
  switch (message.role) {
    case "user":
      return [{ role: "user", content: contentOf(sendableParts(message.parts).map(userPart)) }]
    case "assistant":
      return [assistantMessage(message.parts.filter(isSent))]
    case "tool":
      return message.results.map(({ callId, output }) => ({
        role: "tool",
        tool_call_id: callId,
        content: isBlank(output) ? NO_CONTENT : wellFormed(output),
      }))
    case "compaction":
      return []
  }
}

const OPENAI_HOST = /^https:\/\/([\w-]+\.)*(api\.openai\.com|openai\.azure\.com)(\/|$)/
const OPENAI_REASONING_MODEL = /(^|\/)(o\d|gpt-[5-9])/

/** Whether OpenAI itself will read the request, as it does behind a gateway to one of its newer models. */
const reachesOpenai = (baseUrl: string, model: string): boolean =>
  OPENAI_HOST.test(baseUrl) || OPENAI_REASONING_MODEL.test(model)

export const requestBody = (request: ModelRequest, baseUrl: string): ChatBody => {
  const { model, system, tools, maxOutputTokens: limit, effort } = request
  const strict = reachesOpenai(baseUrl, model)
  // OpenAI bounds the length of an id. Other servers may need their own ids back as they gave them.
  const messages = withValidCalls(request.messages, (id) => (strict ? plainName(id, 40) : id))
  return {
    model,
    stream: true,
    stream_options: { include_usage: true },
    messages: [
      ...(isBlank(system) ? [] : [{ role: "system", content: wellFormed(system) } as const]),
      ...joinNeighbours(messages).flatMap(chatMessages),
    ],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema }) => ({
        type: "function",
        function: { name, description, parameters: inputSchema },
      })),
    }),
    // OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
    ...(limit !== null && (strict ? { max_completion_tokens: limit } : { max_tokens: limit })),
    ...(effort !== null && { reasoning_effort: effort }),
  }
}
