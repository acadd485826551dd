/** Each opens every thread to whoever has it, so no program that Heddle starts gets one. */
export const OWN_VARIABLES = ["HEDDLE_TOKEN", "HEDDLE_DATABASE", "PGPASSWORD"]

/** Git sets these for its hooks and aliases. Inherited, they would tie every thread's git to that one repository. */
export const REPOSITORY_VARIABLE =
  /^GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|PREFIX|CONFIG)$/
