import type { Target } from "../../src/context/build.ts"
import { sealOf } from "../../src/context/records.ts"
import type { Row } from "../../src/context/rows.ts"

type Draft = (position: number) => Omit<Row, "position">

const row = (item: object, record: Row["record"] = null, prompt: Row["prompt"] = null) => ({
  item: { id: "item", runId: "run", status: "completed", ...item },
  record,
  prompt,
})

export const user =
  (text: string, extra: object = {}): Draft =>
  () =>
    row({ type: "user_message", text, attachments: [], ...extra }, null, { text, images: [] })

/** `after` is the number of rows of the same reply that come before this one. */
const part = (position: number, after: number) => ({ reply: position - after, index: after })

export const said =
  (text: string, { after = 0, status = "completed", contextTokens = undefined } = {}): Draft =>
  (position) =>
    row({ type: "assistant_message", text, status }, { ...part(position, after), contextTokens })

export const called =
  (name: string, output: string | null, { after = 0, status = "completed", callId = undefined } = {}): Draft =>
  (position) =>
    row({ type: "tool_call", name, input: {}, output, status }, { ...part(position, after), callId })

export const thought =
  (text: string, prefix: string, { sealed = text } = {}): Draft =>
  (position) => {
    const proof = { signature: `signed ${sealed}` }
    return row({ type: "reasoning", text }, { ...part(position, 0), ...proof, prefix, seal: sealOf(sealed, proof) })
  }

export const pruned =
  (prunedBefore: number): Draft =>
  () =>
    row({ type: "notice", code: "pruned", text: "" }, { prunedBefore })

export const foreign =
  (item: object): Draft =>
  () =>
    row(item)

export const rows = (...drafts: ReadonlyArray<Draft>): ReadonlyArray<Row> =>
  drafts.map((draft, position) => ({ position, ...draft(position) }))

export const target = (features: Partial<Target["features"]> = {}, system = "system"): Target => ({
  transport: "direct",
  recipient: "recipient",
  system,
  tools: [],
  features: { usable: true, nativeCompaction: true, issuer: "claude", bindsThinking: true, ...features },
})

/** A text that is estimated at this many tokens. */
export const tokens = (count: number): string => "x".repeat(count * 4)
