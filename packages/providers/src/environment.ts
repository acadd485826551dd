import { OWN_VARIABLES, REPOSITORY_VARIABLE } from "@heddle/core/ownVariables"

export { OWN_VARIABLES }

export type Environment = Readonly<Record<string, string | undefined>>

/** An agent program's environment: the base plus the configured additions, and never Heddle's own secrets or repository. */
export const agentEnvironment = (base: Environment, additions: Environment = {}): Record<string, string> => {
  const environment: Record<string, string> = {}
  for (const [name, value] of Object.entries({ ...base, ...additions })) {
    if (REPOSITORY_VARIABLE.test(name) && !(name in additions)) continue
    if (value !== undefined && !OWN_VARIABLES.includes(name)) environment[name] = value
  }
  // One that is configured, and is not Heddle's, is for the agent's own database.
  if (additions.PGPASSWORD && additions.PGPASSWORD !== process.env.PGPASSWORD)
    environment.PGPASSWORD = additions.PGPASSWORD
  return environment
}
