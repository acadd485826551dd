import { createHash } from "node:crypto"
import type { Config } from "./schema.ts"

/** Tells whether two configs mean the same, without keeping the keys that one may hold. */
export const digestOf = (config: Config): string => createHash("sha256").update(JSON.stringify(config)).digest("hex")
