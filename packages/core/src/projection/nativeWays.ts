import type { ProviderCapabilities } from "@heddle/contracts"
import type { SessionOrigin } from "../provider/port.ts"
import type { ProviderThreadRow, RunRow } from "./tables.ts"

/** The newest run on a path that has a native cursor in the provider instance which runs next. */
export interface Anchor {
  readonly run: RunRow
  readonly position: string
  readonly providerThread: ProviderThreadRow
  /** The last run that was attached to the same provider thread. */
  readonly last: RunRow
  readonly lastDescendsFromRun: boolean
  /** The store was restored from a backup since the provider thread was opened, so `last` may not be its end. */
  readonly predatesRestore: boolean
}

/** Where a run ended in a provider thread. One that went on in a new session has no position in the old one. */
export const positionIn = ({ id }: ProviderThreadRow, run: RunRow): string | null =>
  run.provider_thread_id === id ? run.native_position : null

/**
 * Whether a native thread can go back in place from its last run to an ancestor. A compaction in
 * between rules it out, and a last run with no cursor there may have compacted unseen.
 */
export const canRewind = (providerThread: ProviderThreadRow, to: RunRow, last: RunRow): boolean =>
  providerThread.rewinds === 1 && positionIn(providerThread, last) !== null && last.compactions === to.compactions

/** The ways to open a session at the anchor, best first. A new session, seeded from the log, comes after them. */
export const nativeWays = (
  threadId: string,
  anchor: Anchor,
  capabilities: ProviderCapabilities,
): ReadonlyArray<SessionOrigin> => {
  const { run, providerThread, last } = anchor
  const cursor = { nativeId: providerThread.native_id, position: anchor.position }
  const endUnknown = anchor.predatesRestore && !capabilities.readsLog
  const atTip = last.id === run.id && !endUnknown
  const canFork = capabilities.fork || (capabilities.forkAtTip === true && atTip)
  const fork: ReadonlyArray<SessionOrigin> = canFork ? [{ way: "fork", cursor }] : []

  // Only its owner adds to a native thread, and an imported one is the user's.
  if (providerThread.thread_id !== threadId || providerThread.imported === 1 || endUnknown) return fork
  if (atTip) return [{ way: "resume", cursor }, ...fork]
  if (anchor.lastDescendsFromRun && canRewind(providerThread, run, last)) return [{ way: "rewind", cursor }, ...fork]
  return fork
}
