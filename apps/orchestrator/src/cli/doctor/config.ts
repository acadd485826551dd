import { existsSync } from "node:fs"
import type { SetupCheck } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { digestOf } from "../../config/digest.ts"
import { runningServer } from "../../server/discovery.ts"

const name = "Config"

/** With a server running, the config that counts is the server's, as it was at the start. */
export const checkConfig = (data: string, given: string | undefined): Effect.Effect<ReadonlyArray<SetupCheck>> =>
  Effect.gen(function* () {
    const { configFileOf, loadConfig } = yield* Effect.promise(() => import("../../config/load.ts"))
    const check = (file: string | undefined, judge: (digest: string) => Omit<SetupCheck, "name">) =>
      Effect.match(loadConfig({ file, data }), {
        onSuccess: (config): SetupCheck => ({ name, ...judge(digestOf(config)) }),
        onFailure: ({ message }): SetupCheck => ({ name, status: "error", detail: message }),
      })
    const named = (file: string): string => (existsSync(file) ? file : "None, so the defaults apply.")

    const file = configFileOf({ file: given, data })
    // A server that cannot be found has its own line.
    const served = (yield* Effect.orElseSucceed(runningServer(data), () => null))?.config
    if (served === undefined) return [yield* check(given, () => ({ status: "ok", detail: named(file) }))]

    const isDefault = served.file === configFileOf({ file: undefined, data })
    const own = yield* check(isDefault ? undefined : served.file, (digest) =>
      digest === served.digest
        ? { status: "ok", detail: named(served.file) }
        : {
            status: "warning",
            detail: `${served.file} has changed since the server started.`,
            remedy: "Restart the server.",
          },
    )
    if (given === undefined || file === served.file) return [own]
    const detail = `${file} is valid, but the running server does not use it.`
    return [
      own,
      yield* check(given, () => ({ status: "warning", detail, remedy: "Restart the server with --config." })),
    ]
  })
