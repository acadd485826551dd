import * as Effect from "effect/Effect"
import { type Lane, renderLanes, renderStep } from "../render/fan.ts"
import type { Output } from "../terminal/Terminal.ts"

export interface Board {
  readonly show: (name: string, doing: string) => Effect.Effect<void>
  /** Gives the output to one fork at a time, to ask or tell something. The others carry on unseen. */
  readonly aside: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

/** What each fork is doing: a line each that is redrawn on a screen, and a new line for each step elsewhere. */
export const makeBoard = (output: Output, initial: ReadonlyArray<Lane>, quiet: boolean) =>
  Effect.gen(function* () {
    const floor = yield* Effect.makeSemaphore(1)
    let lanes = initial
    let unwritten: Array<Lane> = []
    let drawn = 0
    let hidden = false

    const replaceWith = (lines: () => ReadonlyArray<string>) =>
      Effect.suspend(() => {
        const erase = drawn === 0 ? "" : `\r\x1b[${drawn}A\x1b[J`
        const next = lines()
        drawn = output.device === "screen" ? next.length : 0
        return quiet ? Effect.void : output.write(erase + next.map((line) => `${line}\n`).join(""))
      })
    const erase = replaceWith(() => [])
    const draw = replaceWith(() => {
      const steps = unwritten
      unwritten = []
      return output.device === "screen" ? renderLanes(lanes, output.look) : steps.map((s) => renderStep(s, output.look))
    })
    const hide = (value: boolean) =>
      Effect.suspend(() => {
        hidden = value
        return hidden ? erase : draw
      })
    yield* Effect.acquireRelease(draw, () => erase)

    const board: Board = {
      show: (name, doing) =>
        Effect.suspend(() => {
          const lane = lanes.find((candidate) => candidate.name === name)
          if (lane === undefined || lane.doing === doing) return Effect.void
          lanes = lanes.map((other) => (other === lane ? { ...lane, doing } : other))
          unwritten.push({ ...lane, doing })
          return hidden ? Effect.void : draw
        }),
      aside: (effect) => floor.withPermits(1)(Effect.ensuring(Effect.zipRight(hide(true), effect), hide(false))),
    }
    return board
  })
