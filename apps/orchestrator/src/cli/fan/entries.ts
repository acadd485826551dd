import type { ModelSelection, ProviderInfo } from "@heddle/contracts"
import * as Either from "effect/Either"
import { type Failure, UsageError } from "../errors.ts"
import { didYouMean } from "../syntax/suggest.ts"

/** Each is an agent process and a copy of the folder, and their progress must fit on one screen. */
export const MAX_ENTRIES = 16

export interface Entry {
  readonly provider: string
  readonly model: string | undefined
}

/** Reads `codex,local/qwen/qwen3`. A model's name may itself hold slashes. */
export const parseEntries = (list: string): Either.Either<ReadonlyArray<Entry>, UsageError> => {
  const misused = (message: string) => Either.left(new UsageError({ message }))
  const words = list.split(",")
  if (words.length > MAX_ENTRIES) return misused(`--with takes at most ${MAX_ENTRIES} entries.`)
  return Either.all(
    words.map((word) => {
      const [, provider, model] = /^([^/]+)(?:\/(.+))?$/.exec(word.trim()) ?? []
      return provider === undefined
        ? misused(`"${word}" is not PROVIDER or PROVIDER/MODEL. Write --with as in codex,codex,claudeAgent.`)
        : Either.right({ provider, model })
    }),
  )
}

type Status = Pick<ProviderInfo, "instanceId" | "available" | "reason" | "remedy">

/** Why the first entry that cannot run cannot, or null if all can. */
export const obstacleTo = (entries: ReadonlyArray<Entry>, providers: ReadonlyArray<Status>): Failure | null => {
  const names = providers.map(({ instanceId }) => instanceId)
  for (const { provider } of entries) {
    const found = providers.find(({ instanceId }) => instanceId === provider)
    if (found === undefined) {
      const message = `There is no provider "${provider}".${didYouMean(provider, names)} There are: ${names.join(", ")}.`
      return { _tag: "ProviderNotFound", message }
    }
    if (!found.available) {
      const message = [`${provider} is not ready.`, found.reason, found.remedy].filter(Boolean).join(" ")
      return { _tag: "ProviderUnavailable", message }
    }
  }
  return null
}

export const selectionOf = ({ provider, model }: Entry, source: ModelSelection): ModelSelection => ({
  ...(provider === source.instanceId ? source : { instanceId: provider }),
  ...(model === undefined ? {} : { model }),
})
