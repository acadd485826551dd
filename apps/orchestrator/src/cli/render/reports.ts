import type { ContextPart, CostReport, CostTotal, ThreadContext } from "@heddle/contracts"
import { threadLabel } from "../names/labels.ts"
import type { Look } from "./look.ts"
import { clip, counted, grouped, oneLine, table } from "./text.ts"
import { describeModel, dollars } from "./threads.ts"

const METER_COLUMNS = 30
const LARGEST_PARTS = 5

const tokensIn = (parts: ReadonlyArray<ContextPart>): number => parts.reduce((total, { tokens }) => total + tokens, 0)

const meter = ({ used, usable, estimated }: ThreadContext): string => {
  const count = `${estimated ? "about " : ""}${counted(used, "token")}`
  if (usable === null) return `${count}, in a window of unknown size`
  const filled = Math.min(METER_COLUMNS, Math.round((used / usable) * METER_COLUMNS))
  const bar = "█".repeat(filled) + "░".repeat(METER_COLUMNS - filled)
  return `${bar}  ${count} of ${grouped(usable)} usable (${Math.round((used / usable) * 100)}%)`
}

const kindLabel = (kind: string): string => oneLine(kind).replaceAll("_", " ")

/** The window by kind of content, then its largest parts or, with `all`, every part in order. */
export const renderContext = (context: ThreadContext, all: boolean, look: Look): ReadonlyArray<string> => {
  const { instanceId, model, source, parts } = context
  const kinds = [...new Set(parts.map(({ kind }) => kind))].map((kind) => {
    const ofKind = parts.filter((part) => part.kind === kind)
    return [kindLabel(kind), grouped(ofKind.length), grouped(tokensIn(ofKind))]
  })
  const listed = all ? parts : parts.toSorted((a, b) => b.tokens - a.tokens).slice(0, LARGEST_PARTS)
  const rows = listed.map(({ kind, tokens, preview }) => [
    kindLabel(kind),
    grouped(tokens),
    clip(preview, look.columns - 26),
  ])
  return [
    look.bold(describeModel({ instanceId, model: model ?? undefined })),
    meter(context),
    ...(source === "request" ? [] : [look.dim("The agent builds its own requests, so the parts are an estimate.")]),
    ...(parts.length === 0
      ? []
      : [
          "",
          ...table([["KIND", "PARTS", "~TOKENS"].map(look.dim), ...kinds]),
          "",
          ...table([[all ? "IN ORDER" : "LARGEST", "~TOKENS", ""].map(look.dim), ...rows]),
        ]),
  ]
}

const costLabel = ({ costUsd, unpricedTokens, estimatedTokens, estimated }: CostTotal): string => {
  const guessed = estimatedTokens ? `, with ${counted(estimatedTokens, "estimated token")}` : ""
  if (costUsd === null) return `unpriced${guessed}`
  const rest = unpricedTokens === 0 ? "" : ` + ${counted(unpricedTokens, "unpriced token")}`
  return `${estimated ? "about " : ""}${dollars(costUsd)}${rest}${guessed}`
}

const costRow = (label: string, total: CostTotal): ReadonlyArray<string> => {
  const { input, cacheRead, cacheWrite, output } = total.tokenUsage
  return [label, ...[input, cacheRead, cacheWrite, output].map(grouped), costLabel(total)]
}

export const renderCost = (report: CostReport, look: Look): ReadonlyArray<string> => {
  const blank = Array<string>(6).fill("")
  const section = (title: string, groups: CostReport["byDay"], label: (key: string) => string) => [
    [title, "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST"].map(look.dim),
    ...groups.map((group) => costRow(group.key === null ? "(unknown)" : label(group.key), group)),
    blank,
  ]
  return table([
    ...section("THREAD", report.byThread, threadLabel),
    ...section("MODEL", report.byModel, oneLine),
    ...section("DAY (UTC)", report.byDay, oneLine),
    costRow("Total", report.total).map(look.bold),
  ])
}
