import type { Removal } from "@heddle/core"
import * as Effect from "effect/Effect"

export const removeEach = <E>(ids: ReadonlyArray<string>, remove: (id: string) => Effect.Effect<Removal, E>) =>
  Effect.map(
    Effect.forEach(ids, (id) => Effect.map(remove(id), (removal) => [id, removal] as const)),
    (removals) => new Map(removals),
  )
