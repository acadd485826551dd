import type { ThreadSettings } from "heddle/contracts"
import type { ReactNode } from "react"
import { Choice } from "../controls/Choice.tsx"

type Settings = Pick<ThreadSettings, "runtimeMode" | "interactionMode">

export interface Mode {
  readonly name: string
  readonly means: string
  readonly settings: Settings
}

export const ASK_FIRST: Mode = {
  name: "Ask first",
  means: "Edits and commands wait for you.",
  settings: { runtimeMode: "approval-required", interactionMode: "default" },
}

const PLAN: Mode = {
  name: "Plan",
  means: "It reads, and changes no file.",
  settings: { runtimeMode: "approval-required", interactionMode: "plan" },
}

const MODES: ReadonlyArray<Mode> = [
  ASK_FIRST,
  {
    name: "Accept edits",
    means: "Edits go ahead. Commands that write wait for you.",
    settings: { runtimeMode: "auto-accept-edits", interactionMode: "default" },
  },
  {
    name: "Full access",
    means: "Nothing waits. It acts as you.",
    settings: { runtimeMode: "full-access", interactionMode: "default" },
  },
  PLAN,
]

export const modeOf = ({ runtimeMode, interactionMode }: Settings): Mode =>
  interactionMode === "plan" ? PLAN : (MODES.find(({ settings }) => settings.runtimeMode === runtimeMode) ?? ASK_FIRST)

const OPTIONS = MODES.map((mode) => ({ value: mode, label: mode.name, hint: mode.means }))

interface ModeFieldProps {
  readonly value: Mode
  readonly onChange: (mode: Mode) => void
}

export const ModeField = ({ value, onChange }: ModeFieldProps): ReactNode => (
  <Choice legend="Mode" options={OPTIONS} value={value} onChange={onChange} />
)
