// What @pydantic/genai-prices lacks, kept by hand. `npm run prices` merges it into table.ts.

/** Which of its models are kept: those that can drive tools. Open-weight ones cost what their host asks. */
export const kept = /^(claude-(?!2|v1)|gpt-(4o|4\.1|[5-9])|o[1-9]|codex)/
export const dropped = /audio|realtime|transcribe|tts|search|image|preview|chat|ft-|:|^gpt-5\.3$/

/** Which are offered for a new thread. A Claude model here must have no date in its Vertex and Bedrock ids. */
export const offered = /^(claude-[a-z]+-[5-9]|gpt-(5\.[5-9]|[6-9])(?!.*-pro$))/

const claude5 = (id, name, price) => ({ id, name, context: 1_000_000, price, regionalSurcharge: true })

const gpt6 = (id, name, price, longPrice) => ({
  id,
  name,
  context: 1_050_000,
  price,
  tier: { above: 272_000, price: longPrice },
})

const rates = (input, output, cacheRead, cacheWrite, cacheWrite1h) => ({
  input,
  output,
  cacheRead,
  cacheWrite,
  cacheWrite1h,
})

export const models = [
  // From Anthropic's price list.
  claude5("claude-mythos-5", "Claude Mythos 5", rates(10, 50, 1, 12.5, 20)),
  claude5("claude-mythos-5-1", "Claude Mythos 5.1", rates(10, 50, 0.25, 12.5, 20)),
  // The list prices that Claude Code 2.1.358 reckons with.
  claude5("claude-fable-5-2", "Claude Fable 5.2", rates(8, 40, 0.2, 10, 16)),
  claude5("claude-mythos-5-2", "Claude Mythos 5.2", rates(8, 40, 0.2, 10, 16)),
  claude5("claude-opus-5-6", "Claude Opus 5.6", rates(4, 20, 0.2, 5, 8)),
  claude5("claude-sonnet-5-6", "Claude Sonnet 5.6", rates(2, 10, 0.1, 2.5, 4)),
  // From @earendil-works/pi-ai 1.11.0. LiteLLM's announcements have the same input and output rates, and the windows.
  gpt6("gpt-6.1-terra", "GPT-6.1 Terra", rates(1, 5, 0.05, 1.25), rates(2, 7.5, 0.1, 2.5)),
  gpt6("gpt-6.2-astra", "GPT-6.2 Astra", rates(8, 40, 0.4, 10), rates(16, 60, 0.8, 20)),
  gpt6("gpt-6.2-sol", "GPT-6.2 Sol", rates(2, 10, 0.1, 2.5), rates(4, 15, 0.2, 5)),
  gpt6("gpt-6.3-astra", "GPT-6.3 Astra", rates(8, 40, 0.4, 10), rates(16, 60, 0.8, 20)),
]

/** Output limits by id. The first match counts. Those of current models agree with @earendil-works/pi-ai 1.10.0. */
export const outputLimits = [
  [/^claude-3-(haiku|opus|sonnet)/, 4_096],
  [/^claude-3-5/, 8_192],
  [/^claude-opus-4-[01]$/, 32_000],
  [/^claude-(3-7|sonnet-4-0$|[a-z]+-4-5$)/, 64_000],
  [/^claude-/, 128_000],
  [/^gpt-4o-2024-05-13$/, 4_096],
  [/^gpt-4o/, 16_384],
  [/^gpt-4\.1/, 32_768],
  [/^gpt-/, 128_000],
  [/^o1-mini$/, 65_536],
  [/^(o\d|codex)/, 100_000],
]

/** These keep the room for their longest reply out of the window, whatever a request asks for. */
export const reservesOutput = /^gpt-[5-9]/
