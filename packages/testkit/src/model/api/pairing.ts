import type { Fault } from "../dialect.ts"

/** The calls of one reply, and the results that come straight after it. */
export interface Round {
  readonly calls: ReadonlyArray<string>
  readonly results: ReadonlyArray<string>
}

export type PairingReason = "unpaired_call" | "unpaired_result" | "results_out_of_order" | "duplicate_id"

/** The first call or result that is out of place, in the vendor's words. */
export const pairingFault = (
  rounds: ReadonlyArray<Round>,
  wording: Readonly<Record<PairingReason, (id: string) => string>>,
): Fault | undefined => {
  const fault = (reason: PairingReason, id: string | undefined): Fault | undefined =>
    id === undefined ? undefined : { reason, message: wording[reason](id) }
  const seen = new Set<string>()
  const isRepeat = (id: string): boolean => seen.size === seen.add(id).size

  for (const { calls, results } of rounds) {
    const repeated = calls.find(isRepeat) ?? results.find((id, at) => results.indexOf(id) < at)
    const unanswered = calls.find((id) => !results.includes(id))
    const unasked = results.find((id) => !calls.includes(id))
    const misplaced = results.find((id, at) => calls[at] !== id)
    const found =
      fault("duplicate_id", repeated) ??
      fault("unpaired_call", unanswered) ??
      fault("unpaired_result", unasked) ??
      fault("results_out_of_order", misplaced)
    if (found !== undefined) return found
  }
  return undefined
}
