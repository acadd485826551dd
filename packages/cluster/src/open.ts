import type { EngineOptions, StoreOpenError } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { postgresLayer } from "./postgres/layer.ts"
import { postgresShellFeed } from "./postgres/shellFeed.ts"
import type { JoinFailed } from "./runners/address.ts"
import { makeRunner, type RunnerOptions } from "./runners/join.ts"
import { workspacesOnPostgres } from "./workspace/layer.ts"

export interface Backing {
  readonly url: string
  readonly shared?: string | undefined
  /** Without it, this process has the database to itself. */
  readonly cluster?: RunnerOptions | undefined
}

export interface Backed {
  readonly engineOptions: Partial<EngineOptions>
  /** Its address in the cluster. */
  readonly runner?: string
}

/** Opens the database, for an engine that closes before the scope does. */
export const openOnPostgres = ({
  url,
  shared,
  cluster,
}: Backing): Effect.Effect<Backed, StoreOpenError | JoinFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const postgres = yield* Layer.build(postgresLayer({ url, role: cluster === undefined ? "alone" : "runner" }))
    const engineOptions = { store: Layer.succeedContext(postgres), shared, workspaces: workspacesOnPostgres({ url }) }
    if (cluster === undefined) return { engineOptions }
    const { name, sharing } = yield* Effect.provide(makeRunner(cluster), postgres)
    return { engineOptions: { ...engineOptions, sharing, shellFeed: postgresShellFeed }, runner: name }
  })
