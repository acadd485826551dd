export interface ScaleResult {
  readonly name: string
  readonly measured: string
  readonly target: string
  /** Null if it could not be measured here. */
  readonly met: boolean | null
}

/** A figure that has no target. */
export const noted = (name: string, measured: string): ScaleResult => ({ name, measured, target: "", met: true })

export interface ScaleBenchmark {
  readonly name: string
  /** It is left out unless `--only` names it. */
  readonly onlyByName?: boolean
  /** `quick` uses small sizes, which try the benchmark and prove nothing. With `peers`, those are installed. */
  run(options: { quick: boolean; peers: boolean }): Promise<ReadonlyArray<ScaleResult>>
}
