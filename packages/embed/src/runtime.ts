import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"

/** Effect updates five metrics of its own for each fiber. Nothing in Heddle reads them. */
export const withoutFiberMetrics = <R>(runtime: Runtime.Runtime<R>): Runtime.Runtime<R> =>
  Runtime.disableRuntimeFlag(runtime, RuntimeFlags.RuntimeMetrics)
