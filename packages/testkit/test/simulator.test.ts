import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { expect, it } from "vitest"
import { LONG_TEST_MS } from "../../../test/patience.ts"

const script = fileURLToPath(new URL("../../../scripts/simulate.mjs", import.meta.url))

/** In a process of its own, since it takes over Node's event loop. */
const simulate = (...args: ReadonlyArray<string>) =>
  new Promise<{ code: unknown; output: string }>((resolve) =>
    execFile(process.execPath, [script, ...args], (failure, stdout, stderr) =>
      resolve({ code: failure ? (failure.code ?? failure.signal) : 0, output: stdout + stderr }),
    ),
  )

const digestOf = (output: string, seed: number) => new RegExp(`seed ${seed}: ok, log (\\w+)`).exec(output)?.[1]

it(
  "keeps the promises through every command and fault, and gives a seed the same run each time",
  async () => {
    const all = await simulate("--seeds", "1..24", "--coverage")
    expect(all.code, all.output).toBe(0)
    expect(all.output).toContain("6000 steps, 0 seeds failed")

    const alone = await simulate("--seed", "7")
    expect(digestOf(alone.output, 7)).toBe(digestOf(all.output, 7))
    expect(digestOf(alone.output, 7)).not.toBe(digestOf(all.output, 6))
  },
  LONG_TEST_MS,
)

it("fails a run that is too short to meet every fault", async () => {
  const { code, output } = await simulate("--seed", "1", "--steps", "3", "--coverage")
  expect(output).toMatch(/Never happened: .*crash after a commit/)
  expect(code).toBe(1)
})

it("refuses a range of seeds that holds none", async () => {
  const { code, output } = await simulate("--seeds", "9..2")
  expect(output).toContain('"9..2" is not a seed or a range of seeds.')
  expect(code).toBe(2)
})
