import type { StorageFailed } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Query } from "./Database.ts"

/** Opens each transaction that writes to threads, and fails it if another process has taken one of them over. */
export type CheckOwner = (threadIds: ReadonlyArray<string>) => Query<void, StorageFailed>

/** A process that has the store to itself needs no check. */
export class Fence extends Context.Reference<Fence>()("heddle/Fence", {
  defaultValue: (): CheckOwner => () => Effect.void,
}) {}
