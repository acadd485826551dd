import { privateRootOf } from "@heddle/core"
import type { Environment } from "../environment.ts"
import type { Handshake } from "./frames.ts"
import { type Rules, rulesOver } from "./opencodeRules.ts"

/** What ACP leaves open, and Heddle has found out about one agent. Nothing is assumed of the others. */
export interface Habits {
  /** Takes `/compact` without advertising it, streams the summary as a reply, and reports no failure of it. */
  readonly compactsInReply: boolean
  /** Has stored a cancelled turn, as far as it came, by the time it answers. */
  readonly keepsCancelledTurns: boolean
}

export const OPENCODE = "OpenCode"

export const habitsOf = ({ agentInfo }: Handshake): Habits => {
  const isOpencode = agentInfo?.name === OPENCODE
  return { compactsInReply: isOpencode, keepsCancelledTurns: isOpencode }
}

const CONFIG = JSON.stringify({
  // Without this, a declined call ends the turn and the model never answers.
  experimental: { continue_loop_on_deny: true },
  // The summary that the thread shows then stands for all that came before it.
  compaction: { tail_turns: 0 },
})

/**
 * Around a private folder opencode finds the boundary's repository, and would copy the threads' files into snapshots of
 * its own. The config is edited as text, since the user's may have comments.
 */
const configIn = (folder: string | null, config: string): string =>
  folder === null || privateRootOf(folder) === null ? config : config.replace("{", '{"snapshot":false,')

/** Every agent gets these variables, since its name is not known until it runs. */
export const withOpencodeSettings = (env: Environment, ownRules: Rules, folder: string | null): Environment => ({
  ...env,
  OPENCODE_CONFIG_CONTENT: configIn(folder, env.OPENCODE_CONFIG_CONTENT || CONFIG),
  OPENCODE_PERMISSION: JSON.stringify(rulesOver(ownRules)),
  // It reports neither, so the model would get less than the thread shows.
  OPENCODE_DISABLE_AUTOCOMPACT: "1",
  OPENCODE_DISABLE_PRUNE: "1",
})
