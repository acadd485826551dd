import type { ProviderError } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberHandle from "effect/FiberHandle"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { Transport } from "../transport.ts"
import { optional, UNWANTED_NOTIFICATIONS } from "./frames.ts"
import { makeRpcClient, orFailed, type RpcClient } from "./rpc.ts"

/** One running `codex app-server`, as one of its users holds it. */
export interface AppServer {
  readonly rpc: RpcClient
  readonly version: string | undefined
  /** Its `CODEX_HOME`. */
  readonly home: string | undefined
  readonly loggedIn: boolean
  /** Ends the process, unless someone else uses it. Tells whether it did. */
  readonly stopIfUnshared: Effect.Effect<boolean>
}

/** Codex writes it into each thread's file, as the `originator`. */
export const CLIENT_NAME = "heddle"

/** Long enough for the engine to close a session and open the one that replaces it. */
const IDLE_GRACE = "5 seconds"

const Initialized = Schema.Struct({ userAgent: Schema.String, codexHome: optional(Schema.String) })
const Account = Schema.Struct({ account: Schema.NullishOr(Schema.Object), requiresOpenaiAuth: Schema.Boolean })

const start = (transport: Transport) =>
  Effect.gen(function* () {
    const rpc = yield* Effect.flatMap(transport.connect, makeRpcClient)
    const { userAgent, codexHome } = yield* rpc.call(
      "initialize",
      {
        // The version of this client of the protocol, so that a release does not outdate recordings.
        clientInfo: { name: CLIENT_NAME, title: "Heddle", version: "1" },
        capabilities: { experimentalApi: true, optOutNotificationMethods: UNWANTED_NOTIFICATIONS },
      },
      Initialized,
    )
    yield* rpc.notify("initialized")
    const { account, requiresOpenaiAuth } = yield* rpc.call("account/read", {}, Account)
    return {
      rpc,
      home: codexHome,
      version: /^[^/]*\/(\S+)/.exec(userAgent)?.[1],
      loggedIn: !requiresOpenaiAuth || Boolean(account),
    }
  }).pipe(orFailed)

interface Process extends Omit<AppServer, "stopIfUnshared"> {
  readonly scope: Scope.CloseableScope
  users: number
}

/** Gives an effect that borrows the one process, for a scope. It starts one if none is alive. */
export const shareAppServer = (
  transport: Transport,
): Effect.Effect<Effect.Effect<AppServer, ProviderError, Scope.Scope>, never, Scope.Scope> =>
  Effect.gen(function* () {
    // Forked now: a process added to the scope later would be stopped before an engine that uses it.
    const owner = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const exclusively = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const idleTimer = yield* FiberHandle.make()
    let current: Process | null = null

    const stop = (process: Process): Effect.Effect<void> =>
      Effect.uninterruptible(Scope.close(process.scope, Exit.void))

    const stopAt = (users: number, process: Process): Effect.Effect<boolean> =>
      exclusively(
        Effect.suspend(() => (process.users === users ? Effect.as(stop(process), true) : Effect.succeed(false))),
      )

    const release = (process: Process): Effect.Effect<unknown> =>
      Effect.suspend(() => {
        process.users -= 1
        if (process.users > 0 || current !== process) return Effect.void
        // Codex reads its login when it starts, so only a new process would notice one.
        if (!process.loggedIn) return stopAt(0, process)
        return FiberHandle.run(idleTimer, stopAt(0, process).pipe(Effect.delay(IDLE_GRACE), Effect.interruptible))
      })

    const running = Effect.gen(function* () {
      if (current !== null) {
        const process = current
        if (yield* process.rpc.alive) return process
        yield* stop(process)
      }
      const scope = yield* Scope.fork(owner, ExecutionStrategy.sequential)
      const started = yield* start(transport).pipe(
        Scope.extend(scope),
        Effect.interruptible,
        Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause))),
      )
      const process: Process = { ...started, scope, users: 0 }
      current = process
      yield* Scope.addFinalizer(
        scope,
        Effect.sync(() => {
          current = null
        }),
      )
      return process
    })

    return Effect.gen(function* () {
      const process = yield* running
      process.users += 1
      yield* Effect.addFinalizer(() => release(process))
      const { rpc, home, version, loggedIn } = process
      return { rpc, home, version, loggedIn, stopIfUnshared: stopAt(1, process) }
    }).pipe(Effect.uninterruptible, exclusively)
  })
