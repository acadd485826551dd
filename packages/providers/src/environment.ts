import { OWN_VARIABLES } from "@heddle/core/process/ownVariables"

export { OWN_VARIABLES }

export type Environment = Readonly<Record<string, string | undefined>>

/** Git sets these for its hooks and aliases. Inherited, they would tie every thread's git to that one repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|PREFIX|CONFIG)$/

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
