import { expect, it } from "vitest"
import { threadOn } from "./engine.ts"

const withBudget = async (reply) => {
  const thread = await threadOn({ reply })
  await thread.dispatch("thread.update", { budgetUsd: 1 })
  return thread
}

it("aborts the signal of a provider that has spent the budget", async () => {
  const thread = await withBudget(({ usage, signal }) => {
    usage({ input: 10, costUsd: 1 })
    return new Promise((resolve) => signal.addEventListener("abort", () => resolve(undefined)))
  })
  expect(await thread.send()).toMatchObject({ costUsd: 1, error: { _tag: "BudgetExceeded" } })
})

it("completes a turn that passes the budget as it ends", async () => {
  const thread = await withBudget(({ usage }) => {
    usage({ input: 10, costUsd: 2 })
    return "Done"
  })
  expect(await thread.send()).toMatchObject({ status: "completed", items: [{ text: "Done" }] })
})

it("fails a run under a budget that reports no cost", async () => {
  const { error } = await (await withBudget(() => "Done")).send()
  expect(error).toMatchObject({ _tag: "BudgetExceeded", message: expect.stringContaining("usage() with costUsd") })
})

it("takes the time of a reset from an error with the status 429", async () => {
  const resetsAt = new Date("2100-01-01")
  const thread = await threadOn({
    reply: () => Promise.reject(Object.assign(new Error("Slow down"), { status: 429, resetsAt })),
  })
  expect((await thread.send()).error).toMatchObject({ _tag: "ProviderRateLimited", resetsAt: resetsAt.toISOString() })
})
