export type Environment = Readonly<Record<string, string | undefined>>

/** An agent program's environment: the base plus the configured additions, and never Heddle's token. */
export const agentEnvironment = (base: Environment, additions: Environment = {}): Record<string, string> => {
  const environment: Record<string, string> = {}
  for (const [name, value] of Object.entries({ ...base, ...additions })) {
    if (value !== undefined && name !== "HEDDLE_TOKEN") environment[name] = value
  }
  return environment
}
