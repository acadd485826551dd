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

/** opencode's dialect, on a server that refuses a GIF while `isStrict` says so. */
const refusingGifs = (isStrict = () => true) => {
  const fault = { reason: "image", message: "Unsupported MIME type: image/gif" }
  const faultIn = (request) => (isStrict() && JSON.stringify(request.body).includes("image/gif") ? fault : undefined)
  const reject = ({ message }) => ({ status: 400, body: { error: { message } } })
  return { ...opencodeAgent.dialect, rules: { faultIn, reject } }
}

it("goes on with a note in the same run on opencode, which keeps a prompt that has failed", async () => {
  const { model, send } = await shownImages(opencodeAgent, refusingGifs())
  const thread = await send("t", "next")
  expect(outcomesIn(thread)).toEqual(["completed", "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:1" })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 1, history: { prompts: ["look", "next"] } })
  expect(JSON.stringify(model.requests.at(-1).body)).toContain("An image is left out here")
})

it("goes on in the same run when opencode's server refuses an image that it took before", async () => {
  let isStrict = false
  const { model, send } = await shownImages(
    opencodeAgent,
    refusingGifs(() => isStrict),
  )
  isStrict = true
  await send("t", "next")
  const thread = await send("t", "last")
  expect(outcomesIn(thread)).toEqual(["completed", "completed", "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:2" })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 1, history: { prompts: ["look", "next", "last"] } })
})

it("compacts a thread on opencode whose server refuses an image that it took before", async () => {
  let isStrict = false
  const { dispatch, settled, send } = await shownImages(
    opencodeAgent,
    refusingGifs(() => isStrict),
  )
  await send("t", "next")
  // The session cannot go back, so the compaction is told the history with its images.
  await dispatch({
    type: "thread.fork",
    sourceThreadId: "t",
    targetThreadId: "fork",
    sourcePoint: { type: "run", runId: "t:run:1" },
  })
  isStrict = true
  await dispatch({ type: "compact", threadId: "fork" })
  const fork = await settled("fork")
  expect(outcomesIn(fork)).toEqual(["completed"])
  expect(fork.turnItems.filter(({ type }) => type === "compaction")).toMatchObject([{ status: "completed" }])
  expect(noticeIn(fork)).toBeDefined()
})

it("gives opencode a note in place of an image that it cannot decode", async () => {
  const cutShort = { ...PNG, data: PNG.data.slice(0, 48) }
  const { model, send } = await shownImages(opencodeAgent, undefined, [cutShort])
  const thread = await send("t", "next")
  expect(outcomesIn(thread)).toEqual(["completed", "completed"])
  expect(noticeIn(thread)).toMatchObject({ runId: "t:run:1" })
  expect(model.requests.at(-1)).toMatchObject({ imageCount: 0, history: { prompts: ["look", "next"] } })
})
