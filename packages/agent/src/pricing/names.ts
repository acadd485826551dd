import type { PinnedModel } from "./model.ts"
import type { Endpoint } from "./port.ts"
import { pinnedModels } from "./table.ts"

const BEDROCK_ID = /^(?:arn:[^/]+\/)?(?:([a-z-]+)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\d+)?)?$/
const VERTEX_ID = /^(?:.*\bpublishers\/anthropic\/models\/)?(claude-.+?)(?:(?:-v\d+)?@(?:default|latest|20\d{6}))?$/
const GATEWAY_PREFIX = /^(?:anthropic|openai)\//
const SNAPSHOT = /-(?:latest|20\d{6}|20\d\d-\d\d-\d\d)$/

const byName = new Map(
  pinnedModels.flatMap((model) => [model.id, ...(model.aliases ?? [])].map((name) => [name, model] as const)),
)

const withoutPlatform = (name: string): string =>
  BEDROCK_ID.exec(name)?.[2] ?? VERTEX_ID.exec(name)?.[1] ?? name.replace(GATEWAY_PREFIX, "")

/** Only a platform's wrapping and a snapshot's date are looked past. Any other difference is another model. */
export const findPinned = (name: string): PinnedModel | undefined => {
  const bare = withoutPlatform(name)
  // A snapshot with a price of its own has a row of its own.
  return byName.get(bare) ?? byName.get(bare.replace(SNAPSHOT, ""))
}

/** Equal for two names of one model. Local servers may answer with a path, a file or the default tag. */
export const identityOf = (name: string): string =>
  findPinned(name)?.id ??
  withoutPlatform(name)
    .replace(/^.*\/|(?::latest|\.gguf)$/g, "")
    .replace(SNAPSHOT, "")
    .toLowerCase()

/** On Vertex the region says so. On Bedrock the id does, and responses usually leave that part out. */
export const isRegional = ({ transport, region }: Endpoint, served: string, requested: string): boolean => {
  if (transport === "vertex") return region !== null && region !== "global"
  if (transport !== "bedrock") return false
  return (BEDROCK_ID.exec(requested)?.[1] ?? BEDROCK_ID.exec(served)?.[1]) !== "global"
}

/** The pinned models that a transport reaches, under the ids that it takes. */
export const offeredOn = ({ transport }: Endpoint): ReadonlyArray<{ readonly id: string; readonly name: string }> =>
  pinnedModels.flatMap(({ id, name }) => {
    if (name === undefined || id.startsWith("claude-") === (transport === "openai")) return []
    return [{ id: transport === "bedrock" ? `global.anthropic.${id}` : id, name }]
  })
