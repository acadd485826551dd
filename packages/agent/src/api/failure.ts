import { allowanceIn, complaintIn, field, isOverflow, MODERATION, NO_IMAGE_INPUT, OUT_OF_CREDIT } from "./complaints.ts"
import { ModelError, type Refusal } from "./port.ts"

/** Where a request went, for the message of its failure. */
export interface Endpoint {
  /** Begins a sentence: "Amazon Bedrock". */
  readonly name: string
  /** What to do when it refuses the credentials. */
  readonly authRemedy: string
}

const failure = (kind: ModelError["kind"], message: string, retryable = false): ModelError =>
  new ModelError({ kind, message, retryable, retryAfterMs: null })

export const rejected = (message: string): ModelError => failure("rejected", message)
export const unauthorized = (message: string): ModelError => failure("unauthorized", message)

export const endedEarly = ({ name }: Endpoint): ModelError =>
  failure("unavailable", `${name} ended its reply before it was complete. Try again.`, true)

export const unreadable = ({ name }: Endpoint): ModelError =>
  failure("unavailable", `${name} sent a reply that is not in its API's format. Check the provider's baseUrl.`)

/** An error in mid-stream follows a 200, so its label stands for the status that it would have had. */
const STATUS_BY_LABEL: ReadonlyArray<readonly [RegExp, number]> = [
  [/authentication|permission|accessDenied|invalid_api_key/i, 401],
  [/rate_limit|throttling|RESOURCE_EXHAUSTED/i, 429],
  [/invalid_|validation|not_found|image|policy/i, 400],
]

const kindOf = (status: number, text: string): ModelError["kind"] => {
  if ((status < 500 && status !== 401 && status !== 429 && MODERATION.test(text)) || NO_IMAGE_INPUT.test(text)) {
    return "rejected"
  }
  if (status === 401 || status === 403) return "unauthorized"
  // Before overflow, since a rate limit on tokens can be worded much like one.
  if (status === 429) return "rate_limited"
  if (status === 413 || isOverflow(text)) return "too_large"
  // Bedrock gives 424 when the model's own stream fails.
  return status >= 500 || [408, 409, 424].includes(status) ? "unavailable" : "rejected"
}

const refusalOf = (status: number, words: string): Refusal => {
  if (MODERATION.test(words)) return { words, of: "content" }
  return { words, of: status === 400 || status === 422 ? "request" : "other" }
}

/** `retry-after` is in seconds, or a date. */
const retryAfterMs = (headers: Headers, now: number): number | null => {
  const after = headers.get("retry-after") ?? ""
  const wait = [
    Number.parseFloat(headers.get("retry-after-ms") ?? ""),
    /^-?[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - now,
  ].find(Number.isFinite)
  return wait === undefined ? null : Math.max(0, Math.ceil(wait))
}

/** A proxy may answer with a whole web page. */
const MAX_DETAIL = 600

const sentence = (text: string): string => {
  const line = text.replace(/\s+/g, " ").trim()
  return line.length > MAX_DETAIL ? `${line.slice(0, MAX_DETAIL)}…` : line.replace(/[^.!?]$/, "$&.")
}

const rootCause = (error: unknown, depth = 0): unknown =>
  field(field(error, "cause"), "message") && depth < 8 ? rootCause(field(error, "cause"), depth + 1) : error

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

/** The cloud SDKs report a fruitless search for credentials as a connection error. */
const NO_CREDENTIALS = /^Failed to (acquire Google OAuth|resolve AWS) credentials/

const redact = (text: string, secret: string | null): string => {
  // A short key is a placeholder, such as "ollama", and hiding it would garble the message.
  const withoutKey = secret === null || secret.length < 8 ? text : text.replaceAll(secret, "***")
  // AWS quotes the headers of a request whose signature it refuses.
  return withoutKey.replace(/(x-amz-security-token:)\S+/gi, "$1***")
}

export interface FailureContext {
  readonly endpoint: Endpoint
  /** Some servers quote the key that they refuse. */
  readonly secret: string | null
  readonly now: number
}

/** Classifies whatever an SDK threw. It goes by shape, so that no SDK has to be loaded for its classes. */
export const classifyFailure = (thrown: unknown, { endpoint, secret, now }: FailureContext): ModelError => {
  if (thrown instanceof ModelError) return thrown
  const quote = (text: string) => sentence(redact(text, secret))
  const { name, authRemedy } = endpoint
  const headers = field(thrown, "headers")
  if (!(headers instanceof Headers)) {
    if (field(thrown, "code") === "ERR_INVALID_URL") return rejected("The provider's baseUrl is not a URL. Correct it.")
    const cause = quote(messageOf(rootCause(thrown)))
    if (NO_CREDENTIALS.test(messageOf(thrown))) return unauthorized(`${name} needs credentials: ${cause} ${authRemedy}`)
    return failure("unavailable", `${name} did not answer: ${cause} Check that it can be reached.`, true)
  }

  const complaint = complaintIn(field(thrown, "error"))
  const httpStatus = field(thrown, "status")
  const status =
    typeof httpStatus === "number"
      ? httpStatus
      : (complaint.status ?? STATUS_BY_LABEL.find(([label]) => label.test(complaint.labels))?.[1] ?? 500)
  const detail = complaint.message || messageOf(thrown)
  const text = `${complaint.labels} ${detail}`
  if (OUT_OF_CREDIT.test(text)) {
    return failure(
      "rate_limited",
      `${name} says that the account is out of credit: ${quote(detail)} Check its plan and billing.`,
    )
  }

  const window = allowanceIn(text)
  if (window !== undefined) {
    const message = `${name} allows this account ${window} tokens a minute, and the request alone has more, so waiting would not help: ${quote(detail)} Send less, or raise the account's limit.`
    return new ModelError({ kind: "too_large", message, retryable: false, retryAfterMs: null, window })
  }

  const kind = kindOf(status, text)
  const refusal = kind === "rejected" ? refusalOf(status, redact(text, secret)) : undefined
  const messages: Record<ModelError["kind"], string> = {
    unauthorized: `${name} refused the credentials: ${quote(detail)} ${authRemedy}`,
    rate_limited: `${name} is limiting requests: ${quote(detail)} Try again later.`,
    too_large: `${name} found the request too large: ${quote(detail)} Compact the thread, or send less.`,
    unavailable: `${name} failed (${status}): ${quote(detail)} Try again later.`,
    rejected: `${name} ${refusal?.of === "content" ? "refused the content of" : "rejected"} the request (${status}): ${quote(detail)}`,
  }
  const advice = httpStatus === undefined || kind === "too_large" ? null : headers.get("x-should-retry")
  const retryable = advice === null ? kind === "rate_limited" || kind === "unavailable" : advice === "true"
  return new ModelError({ kind, message: messages[kind], retryable, retryAfterMs: retryAfterMs(headers, now), refusal })
}
