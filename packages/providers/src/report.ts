import type { ItemStatus, RunActivity } from "@heddle/contracts"
import type { ProviderItem, RunChannel, UsageReport } from "@heddle/core"
import * as Effect from "effect/Effect"

/** One call on the run's channel, as data, so that a driver's translation can be pure. */
export type Report =
  | { readonly type: "start"; readonly key: string; readonly item: ProviderItem }
  | { readonly type: "delta"; readonly key: string; readonly text: string }
  | { readonly type: "finish"; readonly key: string; readonly item: ProviderItem; readonly status: ItemStatus }
  | { readonly type: "detach" | "withdraw"; readonly key: string }
  | { readonly type: "usage"; readonly report: UsageReport }
  | { readonly type: "activity"; readonly activity: RunActivity }
  | { readonly type: "heartbeat" }

const call = (channel: RunChannel, report: Report): Effect.Effect<void> => {
  switch (report.type) {
    case "start":
      return channel.start(report.key, report.item)
    case "delta":
      return channel.delta(report.key, report.text)
    case "finish":
      return channel.finish(report.key, report.item, report.status)
    case "detach":
      return channel.detach(report.key)
    case "withdraw":
      return channel.withdraw(report.key)
    case "usage":
      return channel.usage(report.report)
    case "activity":
      return channel.activity(report.activity)
    case "heartbeat":
      return channel.heartbeat
  }
}

/** Hands over what one native frame came to, in order. A frame that came to nothing is still a sign of life. */
export const deliver = (channel: RunChannel, reports: ReadonlyArray<Report>): Effect.Effect<void> =>
  reports.length === 0
    ? channel.heartbeat
    : Effect.forEach(reports, (report) => call(channel, report), { discard: true })
