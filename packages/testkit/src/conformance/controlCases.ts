import { cancelCases } from "./cancelCases.ts"
import type { Case } from "./checks.ts"
import { hookCases } from "./hookCases.ts"
import { limitCases } from "./limitCases.ts"
import { modeCases } from "./modeCases.ts"

/** A control means the same on every provider, from the moment that it is acknowledged. Each has its cases here. */
export const controlCases: ReadonlyArray<Case> = [...hookCases, ...cancelCases, ...modeCases, ...limitCases]
