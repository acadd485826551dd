import { geminiAgent, opencodeAgent, scriptedModel } from "@heddle/testkit"
import { expect, it } from "vitest"
import { inTest, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const GIF = {
  name: "a.gif",
  mimeType: "image/gif",
  data: "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==",
}
const PNG = {
  name: "b.png",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
}

/** A thread that has been sent these images. */
const shownImages = async (agent, dialect = agent.dialect, attachments = [GIF, PNG]) => {
  const model = await inTest(scriptedModel([dialect]))
  const { config } = await inTest(agent.install({ home: scratchFolder(), modelUrl: model.url }))
  const world = await opened({ providers: { agent: config } })
  await world.create("t", "agent", { runtimeMode: "full-access" })
  await world.dispatch({ type: "message.dispatch", threadId: "t", text: "look", attachments })
  await world.settled("t")
  return { ...world, model }
}

const outcomesIn = ({ runs }) => runs.map(({ outcome, error }) => error?.message ?? outcome)
const noticeIn = ({ turnItems }) => turnItems.findLast(({ code }) => code === "image_refused")

it("gives Gemini a note in place of a GIF, which its server refuses, and in a fork too", async () => {
  const { model, send, dispatch } = await shownImages(geminiAgent)
  const thread = await send("t", "next")
  expect(outcomesIn(thread)).toEqual(["completed", "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:1", text: expect.stringContaining("an image") })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 1, history: { prompts: ["look", "next"] } })

  await dispatch({ type: "thread.fork", sourceThreadId: "t", targetThreadId: "fork" })
  expect(outcomesIn(await send("fork", "forked"))).toEqual(["completed"])
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 1, history: { prompts: ["look", "next", "forked"] } })
})

it("lets a thread go on after a refused image on opencode, which keeps a prompt that has failed", async () => {
  const fault = { reason: "image", message: "Unsupported MIME type: image/gif" }
  const faultIn = (request) => (JSON.stringify(request.body).includes("image/gif") ? fault : undefined)
  const reject = ({ message }) => ({ status: 400, body: { error: { message } } })
  const { model, send } = await shownImages(opencodeAgent, { ...opencodeAgent.dialect, rules: { faultIn, reject } })
  const thread = await send("t", "next")
  expect(outcomesIn(thread)).toEqual([expect.stringContaining(fault.message), "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:2" })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 1, history: { prompts: ["look", "next"] } })
})

it("gives opencode a note in place of an image that it cannot decode", async () => {
  const cutShort = { ...PNG, data: PNG.data.slice(0, 48) }
  const { model, send } = await shownImages(opencodeAgent, undefined, [cutShort])
  const thread = await send("t", "next")
  expect(outcomesIn(thread)).toEqual(["completed", "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:1" })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 0, history: { prompts: ["look", "next"] } })
})
