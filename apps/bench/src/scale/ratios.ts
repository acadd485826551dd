import type { ScaleResult } from "./benchmark.ts"

/** The nearest-rank quantile: `0.5` gives the median. */
export const quantile = (samples: ReadonlyArray<number>, share: number): number => {
  const found = samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1]
  if (found === undefined) throw new Error("There are no samples.")
  return found
}

export interface Compared {
  readonly subject: number
  readonly baseline: number
}

export const against = ({ subject, baseline }: Compared, unit = "ms"): string =>
  `${subject.toFixed(2)} against ${baseline.toFixed(2)} ${unit}: ${(subject / baseline).toFixed(2)} times`

export const within = (times: number, name: string, { subject, baseline }: Compared, unit = "ms"): ScaleResult => ({
  name,
  measured: against({ subject, baseline }, unit),
  target: `within ${times} times`,
  met: subject <= times * baseline,
})

/** Takes the two in turn, each first in every other round, so that noise and warming up reach both alike. */
export const inTurn = async <A>(
  rounds: number,
  subject: () => Promise<A>,
  baseline: () => Promise<A>,
): Promise<{ readonly subject: Array<A>; readonly baseline: Array<A> }> => {
  const results = { subject: [] as A[], baseline: [] as A[] }
  const sides = [["subject", subject] as const, ["baseline", baseline] as const]
  for (let round = 0; round < rounds; round++) {
    for (const [side, take] of round % 2 === 0 ? sides : sides.toReversed()) results[side].push(await take())
  }
  return results
}

/** Does something once, checks the result, and gives the milliseconds that it took. */
export type Operation = () => Promise<number>

const WARM_UP_ROUNDS = 5

export const medians = async (rounds: number, subject: Operation, baseline: Operation): Promise<Compared> => {
  const times = await inTurn(WARM_UP_ROUNDS + rounds, subject, baseline)
  const median = (samples: ReadonlyArray<number>) => quantile(samples.slice(WARM_UP_ROUNDS), 0.5)
  return { subject: median(times.subject), baseline: median(times.baseline) }
}

export const count = (value: number): string => Math.round(value).toLocaleString("en-US")
