import type { ThreadProjection } from "@heddle/contracts"
import { type Agent, claudeAgent, codexAgent, opencodeAgent, type Scenario } from "@heddle/testkit"

export interface TestScenario extends Scenario {
  readonly title: string
  readonly agents: ReadonlyArray<Agent>
}

export const claude = [claudeAgent]
export const codex = [codexAgent]
export const both = [codexAgent, claudeAgent]
export const all = [...both, opencodeAgent]

export const strategies = ({ contextTransfers }: ThreadProjection) =>
  contextTransfers.flatMap(({ resolution }) => resolution?.strategy ?? [])

/** Without the notice that opens an ACP agent's session, so that one scenario serves every agent. */
export const itemsOf = ({ turnItems }: ThreadProjection, runId: string) =>
  turnItems.filter((item) => item.runId === runId && item.code !== "governed_as_it_asks")

export const typesOf = (projection: ThreadProjection, runId: string) =>
  itemsOf(projection, runId).map(({ type }) => type)
