export const PLAN_MODE_REFUSAL = "This thread is in plan mode, which changes nothing. Read, search and plan instead."
