import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { directedByPrompt, geminiAgent, type Script, scriptedModel } from "@heddle/testkit"
import { expect, it } from "vitest"
import { write } from "./host.ts"
import { inTest, opened, textsOf } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const FULL = { runtimeMode: "full-access" }

/** A thread `t` on Gemini CLI. `own` is added to its settings, and `configure` changes its entry in Heddle's config. */
const start = async ({ script = undefined, thread = FULL, own = {}, configure = (config) => config } = {}) => {
  const [home, folder, temp] = [scratchFolder(), scratchFolder(), scratchFolder()]
  const model = await inTest(scriptedModel([geminiAgent.dialect], script))
  const { config } = await inTest(geminiAgent.install({ home, modelUrl: model.url }))
  const settingsFile = join(home, ".gemini/settings.json")
  const settings = JSON.parse(readFileSync(settingsFile, "utf8"))
  write(home, { ".gemini/settings.json": { ...settings, ...own, tools: { ...settings.tools, ...own.tools } } })
  const providers = { gemini: configure({ ...config, env: { ...config.env, TMPDIR: temp } }) }
  let world = await opened({ providers })
  await world.create("t", "gemini", { worktreePath: folder, ...thread })

  const lastRun = ({ runs, turnItems, contextTransfers }) => ({
    ...runs.at(-1),
    items: turnItems.filter(({ runId, type }) => runId === runs.at(-1).id && type !== "user_message"),
    transfers: contextTransfers,
  })
  const asked = async () => {
    for await (const _ of world.heddle.thread.subscribe({ threadId: "t" })) {
      const { thread, requests } = await world.heddle.thread.get({ threadId: "t" })
      if (thread.status !== "running") return requests.find(({ status }) => status === "pending")
    }
  }
  return {
    model,
    home,
    folder,
    temp,
    settingsFile,
    heddle: () => world.heddle,
    update: (change) => world.dispatch({ type: "thread.update", threadId: "t", ...change }),
    say: async (text: string) => lastRun(await world.send("t", text)),
    /** Gives the request that the message leads to, and the run after the decision. */
    decide: async (text: string, decision: string) => {
      await world.post("t", text)
      const request = await asked()
      await world.dispatch({ type: "request.respond", threadId: "t", requestId: request.id, decision })
      return { request, run: lastRun(await world.settled("t")) }
    },
    restart: async () => {
      await world.heddle.close()
      world = await opened({ providers, data: world.data })
    },
  }
}

/** Gives these replies first, and then does as the prompt says. */
const after =
  (...replies): Script =>
  (request) =>
    replies.shift() ?? directedByPrompt(request)

const call = (name: string, input: object) => ({ blocks: [{ type: "tool_call", name, input }] })
const without = (env, ...names) => Object.fromEntries(Object.entries(env).filter(([name]) => !names.includes(name)))

it("shows each call as the model made it, and counts each request's tokens for the model that served it", async () => {
  const { say, update, model, heddle, folder, settingsFile } = await start({
    script: after(call("read_file", { file_path: "a.txt" }), call("no_such_tool", {})),
  })
  const settings = readFileSync(settingsFile, "utf8")
  write(folder, { "a.txt": "inside" })
  expect((await say("read")).items).toMatchObject([
    { name: "read_file", input: { file_path: "a.txt" }, output: expect.stringContaining("inside") },
    { name: "no_such_tool", status: "failed", output: expect.stringContaining("not found") },
    { text: "done" },
  ])
  expect((await say("!shell echo out; exit 3")).items[0]).toMatchObject({
    name: "run_shell_command",
    input: { command: "echo out; exit 3" },
    output: "out",
    exitCode: 3,
  })
  const { tokenUsage } = await say("!think hm")
  const { modelVersion: router, usageMetadata: routing } = model.asides.at(-1)
  expect(tokenUsage).toMatchObject({
    input: 130 + routing.promptTokenCount,
    cacheRead: 20,
    output: 5 + routing.candidatesTokenCount,
    reasoning: 2,
  })

  await update({ modelSelection: { instanceId: "gemini", model: "gemini-2.5-pro" } })
  expect(await say("again")).toMatchObject({ items: [{ text: "re: again" }], transfers: [] })
  const { events } = await heddle().events.read({ threadId: "t" })
  const counted = events.flatMap(({ type, data }) => (type === "usage.recorded" ? data.model : []))
  expect(counted.filter((name) => name !== router)).toEqual(model.requests.map(({ model }) => model))
  expect(counted.at(-1)).toBe("gemini-2.5-pro")
  expect(readFileSync(settingsFile, "utf8")).toBe(settings)
  expect(model.rejected).toEqual([])
})

it("keeps the words of the conversation out of its telemetry, and removes that with the process", async () => {
  const { say, heddle } = await start()
  const file = (await say("!shell echo $GEMINI_TELEMETRY_OUTFILE # confidential")).items[0].output
  await say("again")
  expect(readFileSync(file, "utf8")).toContain("gemini_cli.api_response")
  expect(readFileSync(file, "utf8")).not.toContain("confidential")
  await heddle().close()
  expect(existsSync(file)).toBe(false)
})

it("takes a message that begins with /, $ or ? for text, also in a session that it has loaded", async () => {
  const { say, restart, model } = await start()
  const prompts = ["/about", "$about", "? why"]
  for (const prompt of prompts) await say(prompt)
  await restart()
  expect(await say("last")).toMatchObject({ items: [{ text: "re: last" }], transfers: [] })
  expect(model.requests.at(-1).history.prompts).toEqual([...prompts, "last"])
})

it("names the cause of each failure, and leaves no copy of the conversation in the temporary folder", async () => {
  const { say, temp, update } = await start()
  const causes = {
    unauthorized: "ProviderNotLoggedIn",
    too_long: "ContextWindowExceeded",
    rate_limited: "ProviderRateLimited",
  }
  for (const [refusal, _tag] of Object.entries(causes)) {
    expect((await say(`!refuse ${refusal}`)).error).toMatchObject({ _tag })
  }
  expect(readdirSync(temp).filter((name) => name.includes("error"))).toEqual([])
  await update({ modelSelection: { instanceId: "gemini", model: "gemini-0" } })
  expect((await say("hello")).error).toMatchObject({ _tag: "ModelNotUsable" })
})

it("fails a run in which the model gave no usable reply, and tells its prompt from the log", async () => {
  const withheld = { blocks: [], stop: "refusal" }
  const { say, model } = await start({ script: after(withheld, withheld), own: { general: { maxAttempts: 2 } } })
  expect((await say("first")).items).toMatchObject([{ type: "error", text: expect.stringContaining("SAFETY_BLOCKED") }])
  await say("second")
  expect(model.requests.at(-1).history.prompts).toEqual(["first", "second"])
})

it("shows the summary that it makes by itself, and gives the instructions again", async () => {
  const { say, restart, model } = await start({ thread: { ...FULL, instructions: "Be brief." } })
  await say("first")
  await say("!tokens 600000")
  expect((await say("third")).items).toMatchObject([
    { type: "compaction", trigger: "auto", summary: expect.stringContaining('SUMMARY-OF ["first"') },
    { text: "re: third" },
  ])
  await restart()
  expect((await say("fourth")).transfers).toEqual([])
  const { history, body } = model.requests.at(-1)
  expect(history.prompts).toEqual(["first", "!tokens 600000", "third", "fourth"])
  expect(JSON.stringify(body)).toContain("Be brief.")
})

it("says when it has cut down older outputs", async () => {
  const reads = [1, 2, 3, 4, 5, 6].map((file) => call("read_file", { file_path: `${file}.txt` }))
  const { say, folder, model } = await start({ script: after(...reads) })
  for (const file of [1, 2, 3, 4, 5, 6]) write(folder, { [`${file}.txt`]: `${"word ".repeat(20)}\n`.repeat(900) })
  const { items } = await say("read")
  expect(JSON.stringify(model.requests.at(-1).body)).toMatch(/tool_output_masked|Tool output collapsed/)
  expect(items).toContainEqual(expect.objectContaining({ code: "history_shortened" }))
})

it("asks for what the user's own rules allow, and keeps what they deny", async () => {
  const { decide, say, update, home, folder } = await start({
    thread: { runtimeMode: "approval-required" },
    own: { tools: { allowed: ["write_file"] } },
  })
  const rule = (prefix: string, decision: string) =>
    `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${prefix}"\ndecision = "${decision}"\npriority = 100\n`
  write(home, { ".gemini/policies/own.toml": rule("touch", "allow") + rule("mkdir", "deny") })

  expect(await decide("!shell touch a.txt", "decline")).toMatchObject({
    request: { kind: "command", command: "touch a.txt" },
  })
  expect((await decide("!write b.txt no", "decline")).request).toMatchObject({ changes: [{ path: "b.txt" }] })
  await update({ ...FULL, interactionMode: "plan" })
  for (const prompt of ["!shell touch a.txt", "!write b.txt no"]) await say(prompt)
  await update({ interactionMode: "default" })
  await say("!shell mkdir denied")
  expect(readdirSync(folder)).toEqual([])
})

it("asks once for edits that are accepted for the session, and shows none of its chatter", async () => {
  const { decide, say, heddle } = await start({ thread: { runtimeMode: "approval-required" } })
  await decide("!write a.txt one", "acceptForSession")
  expect(await say("!write b.txt two")).toMatchObject({ status: "completed" })
  expect(textsOf(await heddle().thread.get({ threadId: "t" }))).toEqual([
    "!write a.txt one",
    "done",
    "!write b.txt two",
    "done",
  ])
})

it("shows its plan, and neither leaves plan mode nor works through a subagent", async () => {
  const script = after(
    call("write_file", { file_path: "plan.md", content: "Step one." }),
    call("exit_plan_mode", { plan_filename: "plan.md" }),
    { blocks: [{ type: "text", text: "Planned." }] },
    call("invoke_agent", { agent_name: "generalist", prompt: "!shell touch a.txt" }),
  )
  const { say, update, folder } = await start({ script, thread: { ...FULL, interactionMode: "plan" } })
  expect((await say("plan it")).items.slice(1)).toMatchObject([
    { type: "plan", text: "Step one." },
    { name: "exit_plan_mode", status: "declined" },
    { text: "Planned." },
  ])
  await update({ interactionMode: "default" })
  expect((await say("delegate")).items[0]).toMatchObject({ name: "invoke_agent", status: "failed" })
  expect(readdirSync(folder)).toEqual([])
})

it("says that it does not trust a folder, where it would drop the user's hooks in silence", async () => {
  const configure = (config) => ({ ...config, env: without(config.env, "GEMINI_CLI_TRUST_WORKSPACE") })
  const { say } = await start({ configure })
  expect((await say("hello")).items).toMatchObject([{ code: "untrusted_folder" }, { text: "re: hello" }])
  expect((await say("again")).items).toHaveLength(1)
})

it.each([
  { how: "by its environment alone", authMethod: undefined, saved: undefined },
  { how: "by the configured method", authMethod: "vertex-ai", saved: { auth: { selectedType: "vertex-ai" } } },
])("logs in $how, also to load a session", async ({ authMethod, saved }) => {
  const configure = ({ env, ...config }) => ({
    ...config,
    authMethod,
    env: {
      ...without(env, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
      GOOGLE_GENAI_USE_VERTEXAI: "true",
      GOOGLE_API_KEY: "made-up-vertex-key",
      GOOGLE_VERTEX_BASE_URL: env.GOOGLE_GEMINI_BASE_URL,
    },
  })
  const { say, restart, settingsFile } = await start({ configure, own: { security: undefined } })
  expect(await say("first")).toMatchObject({ status: "completed" })
  await restart()
  expect(await say("second")).toMatchObject({ status: "completed", transfers: [] })
  expect(JSON.parse(readFileSync(settingsFile, "utf8")).security).toEqual(saved)
})

it.each([
  { how: "blocks", action: "echo No. >&2; exit 2" },
  { how: "stops at", action: `echo '{"continue":false}'` },
])("gives no model a message that a hook $how", async ({ action }) => {
  const hooks = { BeforeAgent: [{ hooks: [{ type: "command", command: `if grep -q OKAPI; then ${action}; fi` }] }] }
  const { say, model } = await start({ own: { hooks } })
  await say("first")
  expect((await say("my secret is OKAPI")).error).toMatchObject({ _tag: "PromptBlocked" })
  expect(await say("last")).toMatchObject({ status: "completed" })
  expect(model.requests.at(-1).history.prompts).toEqual(["first", "last"])
  expect(JSON.stringify(model.requests)).not.toContain("OKAPI")
})

it.each(["new", "loaded"])("leaves out the history that a hook stops at, in a %s session", async (kind) => {
  const command = `if grep -q OKAPI; then echo '{"continue":false}'; fi`
  const { say, update, restart, model, heddle } = await start({
    own: { hooks: { BeforeAgent: [{ hooks: [{ type: "command", command }] }] } },
  })
  const [gemini, echo] = ["gemini", "echo"].map((instanceId) => ({ modelSelection: { instanceId } }))
  if (kind === "new") await update(echo)
  await say("first")
  await update(echo)
  for (const prompt of ["my secret is OKAPI", "second"]) await say(prompt)
  await update(gemini)
  const told = await say("third")
  expect(told).toMatchObject({ status: "completed" })
  expect(told.items).toContainEqual(expect.objectContaining({ text: expect.stringContaining("A hook objected") }))
  const counted = async () => (await heddle().events.read({ threadId: "t" })).events.map(({ data }) => data.model)
  const router = model.asides.at(-1).modelVersion
  expect((await counted()).filter((name) => name === router)).toHaveLength(model.asides.length)

  await restart()
  const last = await say("last")
  expect(last).toMatchObject({ ordinal: 5, status: "completed", transfers: told.transfers })
  expect(model.requests.at(-1).history.prompts).toEqual(["first", "second", "third", "last"])
  expect(JSON.stringify(model.requests)).not.toContain("OKAPI")
})

it("takes a budget on a model whose price is in the config, and on no other", async () => {
  const { say, update } = await start({ thread: { ...FULL, budgetUsd: 0.5 } })
  expect((await say("!tokens 400000")).costUsd).toBeCloseTo(0.4, 3)
  await expect(update({ modelSelection: { instanceId: "gemini", model: "gemini-2.5-pro" } })).rejects.toThrow('"price"')
})
