import { expect, it } from "vitest"
import { modelAt, opened } from "../opened.ts"
import { scratchFolder } from "../scratch.ts"
import { runProgram } from "./program.ts"

it("prices the built-in agent's request that a kill has cut off", async () => {
  const { direct, model } = await modelAt()
  const options = { data: scratchFolder(), providers: { claude: direct } }
  const ended = await runProgram(`
    import { open } from "heddle"
    const heddle = await open(${JSON.stringify(options)})
    await chat(heddle, "claude", "!hold on")
    for await (const frame of heddle.thread.subscribe({ threadId: "t" })) {
      if (JSON.stringify(frame).includes("re: ")) process.kill(process.pid, "SIGKILL")
    }
  `)
  expect(ended).toMatchObject({ end: "SIGKILL" })

  const { heddle } = await opened(options)
  const { total, byModel } = await heddle.cost.get({ threadId: "t" })
  const sent = JSON.stringify(model.requests[0].body).length / 4
  expect(total.estimatedTokens).toBeGreaterThan(sent * 0.7)
  expect(total.estimatedTokens).toBeLessThan(sent * 1.3)
  expect(total).toMatchObject({ estimated: true, unpricedTokens: 0, costUsd: expect.toSatisfy((usd) => usd > 0) })
  expect(byModel).toMatchObject([{ key: model.requests[0].body.model }])
})
