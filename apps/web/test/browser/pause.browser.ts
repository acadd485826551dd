import { expect, it } from "vitest"
import { startExplorer } from "./harness.ts"

it("shows why a queue is paused, resumes it, and marks a thread whose last run failed", async () => {
  const { thread, open, model, dispatch, settled } = await startExplorer()
  await thread("t")
  const page = await open({ route: { view: "conversation", threadId: "t" } })
  const row = page.getByRole("link").filter({ hasText: "claude-sonnet" })

  model.replies({ blocks: [{ type: "text", text: "Half a reply" }], hold: true }, { refusal: "unauthorized" })
  for (const text of ["One", "Two", "!refuse unauthorized"])
    await dispatch({ type: "message.dispatch", threadId: "t", text })
  await page.getByText("Half a reply").waitFor()
  await page.getByRole("button", { name: "Stop" }).click()
  await page.getByText("The queue is paused, since the provider has no login.").waitFor()
  await row.getByText("paused").waitFor()

  await page.getByRole("button", { name: "Resume" }).click()
  await row.getByText("last run failed").waitFor()
  expect((await settled("t")).runs.map(({ status }) => status)).toEqual(["interrupted", "failed", "failed"])
  expect(await page.getByRole("button", { name: "Resume" }).count()).toBe(0)
})

it("lets a spent budget be raised where it has paused the queue", async () => {
  const { thread, open, model, dispatch, settled } = await startExplorer()
  await thread("t")
  const page = await open({ route: { view: "conversation", threadId: "t" } })
  model.replies({ blocks: [{ type: "text", text: "Half a reply" }], hold: true })
  for (const text of ["One", "Two"]) await dispatch({ type: "message.dispatch", threadId: "t", text })
  await page.getByText("Half a reply").waitFor()
  await dispatch({ type: "thread.update", threadId: "t", budgetUsd: 0 })

  await page.getByLabel("New budget in dollars").fill("2.5")
  await page.getByRole("button", { name: "Raise and resume" }).click()
  await page.getByText("re: Two").waitFor()
  expect((await settled("t")).thread).toMatchObject({ budgetUsd: 2.5, status: "idle" })
})
