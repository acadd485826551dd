import { decodeOrNone, type JsonObject } from "@heddle/contracts"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { optional } from "./frames.ts"

/** `resetsAt` is in seconds since the epoch. */
const Window = optional(Schema.Struct({ usedPercent: Schema.Number, resetsAt: optional(Schema.Number) }))

const decodeUpdate = decodeOrNone(Schema.Struct({ rateLimits: Schema.Struct({ primary: Window, secondary: Window }) }))

/** If the frame says that windows of the account's allowance are used up: when the last of them resets. */
export const resetIn = ({ method, params }: JsonObject): Date | undefined => {
  if (method !== "account/rateLimits/updated") return undefined
  const { primary, secondary } = Option.getOrUndefined(decodeUpdate(params))?.rateLimits ?? {}
  const times = [primary, secondary].flatMap((window) =>
    window && window.usedPercent >= 100 ? (window.resetsAt ?? []) : [],
  )
  return times.length === 0 ? undefined : new Date(Math.max(...times) * 1000)
}
