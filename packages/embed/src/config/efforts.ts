import type { ProviderConfig } from "./drivers.ts"

const COMMON = ["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"]

/** The drivers that pass an effort on as it is, each with every level that some model of theirs is known to take. */
const PASSED_ON: Partial<Record<ProviderConfig["driver"], ReadonlyArray<string>>> = {
  codex: [...COMMON, "persistent"],
  openai: [...COMMON, "default"],
  acp: [...COMMON, "default", "auto", "off", "on", "thinking"],
}

/** Undefined for a driver that names its own levels, or reads no effort. */
export const effortsOf = (settings: ProviderConfig): ReadonlyArray<string> | undefined => {
  const known = PASSED_ON[settings.driver]
  return known && [...known, ...(("efforts" in settings && settings.efforts) || [])]
}
