import type { Output } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { checkMachine } from "../../maintenance/checks.ts"
import { Settings } from "../../Settings.ts"

export const checkSetup: Effect.Effect<Output<"setup.check">, never, Settings> = Effect.gen(function* () {
  const { data } = yield* Settings
  return { checks: yield* checkMachine(data) }
})
