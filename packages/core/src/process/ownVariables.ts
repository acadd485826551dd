/** Each opens every thread to whoever has it, so no program that Heddle starts gets one. */
export const OWN_VARIABLES = ["HEDDLE_TOKEN", "HEDDLE_DATABASE", "PGPASSWORD"]
