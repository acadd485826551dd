import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { HeddleApi } from "@heddle/contracts"
import { type EngineOptions, engineLayer, Heddle, type Provider } from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"

/** The providers of one life of the engine. */
export interface Providers {
  readonly providers: ReadonlyArray<Provider>
  /** Cuts them off, at a crash. */
  readonly kill: Effect.Effect<void>
}

export interface RestartableEngine {
  /** The API of the engine that is running now. */
  readonly current: () => HeddleApi
  readonly restart: Effect.Effect<void>
  /** Starts again from what the store held at this instant, which is all that a killed process leaves. */
  readonly crash: Effect.Effect<void>
}

/** Reads the files now, and gives the effect that puts them back. */
const freezeDatabase = (data: string): Effect.Effect<void> => {
  const frozen = ["heddle.db", "heddle.db-wal"]
    .map((name) => join(data, name))
    .filter((file) => existsSync(file))
    .map((file) => ({ file, bytes: readFileSync(file) }))
  return Effect.sync(() => {
    rmSync(join(data, "heddle.db-shm"), { force: true })
    for (const { file, bytes } of frozen) writeFileSync(file, bytes)
  })
}

/** The same for the watches of the active runs, whose times say when the engine was last alive. */
const freezeWatches = (shared: string): Effect.Effect<void> => {
  const folder = join(shared, "snapshots", "runs")
  const files = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []
  const frozen = files.map((file) => ({ file, bytes: readFileSync(file), at: statSync(file).mtimeMs / 1000 }))
  return Effect.sync(() => {
    for (const { file, bytes, at } of frozen) {
      writeFileSync(file, bytes)
      utimesSync(file, at, at)
    }
  })
}

export const restartableEngine = (
  options: Omit<EngineOptions, "providers">,
  makeProviders: Effect.Effect<Providers, never, Scope.Scope>,
  freeze: () => Effect.Effect<void> = () => freezeDatabase(options.data),
): Effect.Effect<RestartableEngine, never, Scope.Scope> =>
  Effect.gen(function* () {
    const start = Effect.gen(function* () {
      const scope = yield* Scope.make()
      const { providers, kill } = yield* Scope.extend(makeProviders, scope)
      const services = yield* Layer.buildWithScope(engineLayer({ ...options, providers }), scope)
      return { api: Context.get(services, Heddle), kill, stop: Scope.close(scope, Exit.void) }
    }).pipe(Effect.orDie)

    let life = yield* start
    const startAgain = Effect.map(start, (next) => {
      life = next
    })
    // A test that fails in mid-run must not wait for a provider to answer an interrupt.
    yield* Effect.addFinalizer(() => Effect.zipRight(life.kill, life.stop))

    return {
      current: () => life.api,
      restart: Effect.suspend(() => Effect.zipRight(life.stop, startAgain)),
      crash: Effect.suspend(() => {
        const thaw = [freeze(), freezeWatches(options.shared ?? options.data)]
        return Effect.all([life.kill, life.stop, ...thaw, startAgain], { discard: true })
      }),
    }
  })
