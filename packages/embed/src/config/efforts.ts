import type { ProviderConfig } from "./drivers.ts"

const CLAUDE = ["low", "medium", "high", "xhigh", "max"]
const OPENAI = ["none", "minimal", ...CLAUDE, "ultra"]

/** Every level that some model of the driver takes. Whether one model does shows in its run. */
const KNOWN: Partial<Record<ProviderConfig["driver"], ReadonlyArray<string>>> = {
  "claude-agent": CLAUDE,
  anthropic: ["none", "minimal", ...CLAUDE],
  codex: [...OPENAI, "persistent"],
  openai: [...OPENAI, "default"],
  acp: [...OPENAI, "default", "auto", "off", "on", "thinking"],
}

/** Undefined for a driver that reads no effort. */
export const effortsOf = (settings: ProviderConfig): ReadonlyArray<string> | undefined => {
  const known = KNOWN[settings.driver]
  return known && [...known, ...(("efforts" in settings && settings.efforts) || [])]
}
