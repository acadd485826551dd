import { randomUUID } from "node:crypto"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** The only source of random ids, so that a test can replace it with a seeded one. */
export class Ids extends Context.Reference<Ids>()("heddle/Ids", {
  defaultValue: (): { readonly uuid: Effect.Effect<string> } => ({ uuid: Effect.sync(randomUUID) }),
}) {}

export const nextUuid: Effect.Effect<string> = Effect.flatMap(Ids, (ids) => ids.uuid)
