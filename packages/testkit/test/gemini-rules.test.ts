import { expect, it } from "vitest"
import { geminiDialect } from "../src/model/gemini.ts"

const user = (...parts) => ({ role: "user", parts })
const model = (...parts) => ({ role: "model", parts })
const text = { text: "hello" }
const unsigned = { functionCall: { name: "ls", args: {} } }
const call = { ...unsigned, thoughtSignature: "skip_thought_signature_validator" }
const result = { functionResponse: { name: "ls", response: {} } }
const image = (mimeType: string) => ({ inlineData: { mimeType, data: "" } })

const LATEST = "/v1beta/models/gemini-3.8-flash"
const OLDER = "/v1beta/models/gemini-2.5-pro"
const VERTEX = "/v1beta1/publishers/google/models/gemini-3.8-flash"

const requestOf = (contents, at = LATEST) => ({ body: { contents }, headers: {}, path: `${at}:generateContent` })

it.each([
  ["parallel calls of which the first is signed", [user(text), model(call, unsigned), user(result, result)], LATEST],
  ["an unsigned call in an earlier turn", [user(text), model(unsigned), user(result), model(text), user(text)], LATEST],
  ["an unsigned call on an older model", [user(text), model(unsigned), user(result)], OLDER],
  ["a reply at the end on an older model", [user(text), model(text)], OLDER],
  ["a message with no role", [{ parts: [text, image("image/webp")] }], LATEST],
])("takes %s", (_, contents, at) => {
  expect(geminiDialect.rules.faultIn(requestOf(contents, at))).toBeUndefined()
})

it.each([
  ["contents is not specified", [], LATEST],
  ["parts must not be empty", [user()], LATEST],
  ["must have one initialized field", [user({})], LATEST],
  ["Unsupported MIME type", [user(image("image/gif"))], LATEST],
  ["valid role", [{ parts: [text] }], VERTEX],
  ["ending with a model turn", [user(text), model(text)], LATEST],
  ["number of function response parts", [user(text), model(call, unsigned), user(result)], LATEST],
  ["function response turn comes immediately after", [user(result)], LATEST],
  ["function call turn comes immediately after", [model(call), user(result)], LATEST],
  ["missing a thought_signature", [user(text), model(unsigned), user(result)], LATEST],
  ["Corrupted thought signature", [user(text), model({ ...call, thoughtSignature: "eA==" }), user(result)], LATEST],
])('refuses with "%s", also what does not stream', (words, contents, at) => {
  const request = requestOf(contents, at)
  expect(geminiDialect.rules.faultIn(request)?.message).toContain(words)
  expect(geminiDialect.answerAside(request)).toBeUndefined()
})
