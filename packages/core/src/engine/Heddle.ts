import type { HeddleApi } from "@heddle/contracts"
import * as Context from "effect/Context"

/** The engine: every method of the public contract, on decoded input. */
export class Heddle extends Context.Tag("heddle/Heddle")<Heddle, HeddleApi>() {}
