import type { HeddleApi, InvalidRequest } from "@heddle/contracts"
import { Heddle, type ProviderSource, type StoreOpenError } from "@heddle/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { Providers, startEngine } from "./engine.ts"
import type { ProviderEntry } from "./entries.ts"
import { checkOptions, type Options } from "./options.ts"
import { invoke, lazyApi } from "./rpc/gateway.ts"
import { answerPort, type ServedPort } from "./rpc/port.ts"

/** The log goes to the program's own Effect logger. */
export type LayerOptions = Omit<Options<ProviderEntry | ProviderSource>, "onLog">

/** Types cannot say all that the schemas do, such as which strings are ids. */
const checkingInput = (api: HeddleApi): HeddleApi =>
  lazyApi((name, input) => Either.getOrElse(invoke(api, name, input), Effect.fail))

/** Heddle on a data folder. Closing the layer interrupts the active runs, and records that. */
export const layer = (options: LayerOptions): Layer.Layer<Heddle | Providers, InvalidRequest | StoreOpenError> =>
  checkOptions(options).pipe(
    Effect.flatMap(startEngine),
    Effect.map(({ api, providers }) => Context.add(Context.make(Heddle, checkingInput(api)), Providers, providers)),
    Layer.scopedContext,
  )

/** Serves the RPC on a port until its other end closes. Interrupting it closes the port. */
export const servePort = (port: ServedPort): Effect.Effect<void, never, Heddle> =>
  Effect.flatMap(Heddle, (api) => answerPort(api, port))
