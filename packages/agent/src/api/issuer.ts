import { digestOf } from "../context/records.ts"

/** Every transport and proxy that serves Claude checks its signatures with Anthropic, so they are one issuer. */
export const CLAUDE = "claude"

/**
 * Names an API at one address, and not the address itself, which may hold a token.
 * A gateway's `vendor/model` ids lead to several vendors, and none of them can read what another returned.
 */
export const issuerAt = (api: string, baseUrl: string, model: string): string =>
  digestOf([api, baseUrl.replace(/\/+$/, ""), model.slice(0, Math.max(0, model.lastIndexOf("/")))])
