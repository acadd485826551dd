import { readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import {
  claudeAgent,
  codexAgent,
  directedByPrompt,
  modelApiDialects,
  modelEndpoints,
  opencodeAgent,
  scriptedModel,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { installation } from "../cli/binary.ts"

const wordsIn = (text: string) => [...new Set(text.match(/\b(heron|maple|quartz|violet)\d{4}/g))].join(", ")

/** It does as the check asks. `known` gives the text that it takes its code words from. */
const obliging =
  (known = (request) => JSON.stringify(request.history)) =>
  (request) => {
    const { role, text } = request.history.messages.at(-1)
    const say = (words: string) => ({ blocks: [{ type: "text", text: words }] })
    if (request.kind === "compaction") return directedByPrompt(request)
    if (role === "tool") return say(wordsIn(text))
    const prompt = request.history.prompts.at(-1)
    if (prompt.includes("note.txt")) return { blocks: [{ type: "shell", command: "cat note.txt" }] }
    if (prompt.startsWith("Count")) return { ...say("1\n2\n"), hold: true }
    return say(prompt.startsWith("List") ? wordsIn(known(request)) : "ok")
  }

const prepare = (agent, script = obliging()) =>
  Effect.gen(function* () {
    const heddle = installation({ MADE_UP_KEY: "made-up" })
    const model = yield* scriptedModel(agent === undefined ? modelApiDialects : [agent.dialect], script)
    const settings =
      agent === undefined
        ? { ...modelEndpoints(model.url).direct, apiKeyEnv: "MADE_UP_KEY", models: { "claude-sonnet-5-5": {} } }
        : (yield* agent.install({ home: heddle.home, modelUrl: model.url })).config
    writeFileSync(join(heddle.home, "config.json"), JSON.stringify({ providers: { agent: settings } }))
    const doctor = (...words) =>
      Effect.promise(() => heddle.run("doctor", "--live", "agent", "--config", "config.json", ...words))
    return { ...heddle, model, doctor }
  })

const statusesIn = (out: string) => JSON.parse(out).checks.map(({ name, status }) => `${name} ${status}`)

it.scopedLive.each([
  { name: "the built-in agent", agent: undefined },
  { name: "Codex", agent: codexAgent },
  { name: "Claude Code", agent: claudeAgent },
  { name: "opencode", agent: opencodeAgent },
])("passes on $name, and leaves no store or session", ({ agent }) =>
  Effect.gen(function* () {
    const { doctor, home, ok } = yield* prepare(agent)
    const { code, out, err } = yield* doctor("--yes", "--json")
    expect(err).toContain("about 12 requests")
    expect(statusesIn(out), out).toEqual(
      ["Memory", "Tool", "Fork", "Rollback", "Compaction", "Interrupt", "Cost"].map((name) => `${name} ok`),
    )
    expect(code).toBe(0)
    expect(readdirSync(home).filter((name) => /^(data|heddle-)/.test(name))).toEqual([])
    const listed = yield* Effect.promise(() => ok("import", "--json", "--config", "config.json"))
    expect(JSON.parse(listed).sessions).toEqual([])
  }),
)

it.scopedLive("says what it costs, and sends nothing without a yes", () =>
  Effect.gen(function* () {
    const { doctor, model } = yield* prepare(undefined)
    const { code, err } = yield* doctor("--model", "claude-sonnet-5-5")
    expect([code, model.requests]).toEqual([2, []])
    expect(err).toMatch(/At list prices that is about \$0\.\d+.*Pass --yes/s)
  }),
)

it.scopedLive("fails on a model that knows what a fork does not show", () =>
  Effect.gen(function* () {
    const all = []
    const { doctor, model } = yield* prepare(
      undefined,
      obliging(() => JSON.stringify(all[0].requests.map(({ history }) => history))),
    )
    all.push(model)
    const { code, out } = yield* doctor("--yes")
    expect(code).toBe(1)
    expect(out).toMatch(/✗ Fork +The model knows maple\d+ and quartz\d+, which the thread does not show/)
  }),
)
