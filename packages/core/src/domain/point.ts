import type { Head, TokenUsage } from "@heddle/contracts"

/** Where a fork starts or a rollback lands: an ended run, or null for the empty conversation. */
export type Point = { readonly head: Head; readonly tokenUsage: TokenUsage | null } | null
