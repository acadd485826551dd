import type { ReactNode } from "react"

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad"

export const Badge = ({ tone, children }: { readonly tone?: Tone; readonly children: ReactNode }): ReactNode => (
  <span className="badge" data-tone={tone}>
    {children}
  </span>
)

const TONES = new Map<string, Tone>([
  ["running", "accent"],
  ["waiting", "warn"],
  ["paused", "warn"],
  ["interrupted", "warn"],
  ["completed", "good"],
  ["failed", "bad"],
])

/** Of a thread, a run or an item. One from a later release is neutral. */
export const toneOf = (status: string): Tone => TONES.get(status) ?? "neutral"

export const StatusBadge = ({ status }: { readonly status: string }): ReactNode => (
  <Badge tone={toneOf(status)}>{status.replaceAll("_", " ")}</Badge>
)
