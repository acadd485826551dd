/** Every message is imported, or was rewound, or is counted in a notice. Every token counts. */
import { join } from "node:path"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { boundary, line, reply, result, summary, use, user } from "./claudeLines.ts"
import { fileOf, read, scratch } from "./reading.ts"

const session = (...lines) => read(fileOf(lines))
const link = (uuid, parent, more = {}) => line("progress", uuid, parent, undefined, more)
const exchange = (n: number, parent) => [user(`q${n}`, parent), reply(`a${n}`, `q${n}`)]
const two = [...exchange(1, null), ...exchange(2, "a1")]
const side = { isSidechain: true }

describe("a Claude Code session keeps every turn", () => {
  it.each([
    ["a second root that is no message", [link("p", null), ...exchange(3, "p")]],
    ["an accepted plan", [user("q3", null, "q3", { planContent: "x" }), reply("a3", "q3")]],
    ["a prompt that hangs from the middle of an old turn", [link("p", "q1"), ...exchange(3, "p")]],
    ["a prompt that hangs from a subagent's line", [link("p", null, side), ...exchange(3, "p")]],
    ["a reply that hangs from an old turn", [user("q3", "a2"), reply("a3", "a1")]],
  ])("with %s, and has no cursor where the agent would read less", async (_, lines) => {
    expect(await session(...two, ...lines)).toMatchObject({
      prompts: ["q1", "q2", "q3"],
      shown: ["a1", "a2", "a3"].map((text) => `assistant_message ${text}`),
      positions: ["a1", "a2", null],
      tokens: 15,
    })
  })

  it("with no parents at all", async () => {
    const found = await session(...two.map((record) => ({ ...record, parentUuid: null })))
    expect(found).toMatchObject({ prompts: ["q1", "q2"], positions: [null, null], tokens: 10 })
  })

  it("with old lines written again before a second compaction", async () => {
    const found = await session(
      ...[...two, boundary("b1", "a2"), summary("s1", "b1"), ...exchange(3, "s1")],
      ...[...two.slice(0, 3), link("hook", "q2"), boundary("b2", "hook"), summary("s2", "b2"), ...exchange(4, "s2")],
    )
    expect(found).toMatchObject({ prompts: ["q1", "q2", "[compaction]", "q3", "[compaction]", "q4"], tokens: 20 })
    expect(found.positions).toEqual(["a1", "a2", "s1", "a3", "s2", "a4"])
  })

  it("with a turn that goes on from a hook's line, past its own replies", async () => {
    const found = await session(
      ...[user("q1", null), reply("c", "q1", use("x")), link("hook", "c"), user("r", "c", result("x", "out"))],
      ...[reply("a1", "r"), ...exchange(2, "hook")],
    )
    expect(found).toMatchObject({ prompts: ["q1", "q2"], positions: ["a1", null], tokens: 15 })
  })

  it("with a command that a forgotten terminal wrote at an old place", async () => {
    const found = await session(...two, user("exit", "a1", "<command-name>/exit</command-name>"))
    expect(found).toMatchObject({ prompts: ["q1", "q2"], positions: ["a1", "a2"] })
  })

  it("with a line that was written before its parent", async () => {
    const found = await session(two[0], two[1], two[3], two[2])
    expect(found).toMatchObject({ prompts: ["q1", "q2"], positions: ["a1", "a2"] })
  })
})

it("reports a message of an unknown type, and reads a count that is written as text", async () => {
  const found = await session(
    user("q", null),
    line("speaker", "x", "q", { content: "x" }),
    reply("a", "x", "a", { output: "7" }),
  )
  expect(found).toMatchObject({ problems: [{ line: 2 }], tokens: 7 })
})

describe("the user's words", () => {
  const reminder = (text) => `<system-reminder>\n${text}\n</system-reminder>`

  it.each([
    [`${reminder("a")}\n${reminder("b")}\n\nFix it`, "Fix it"],
    [`${reminder("a")}\nFix it\n${reminder("b")}`, "Fix it"],
    [`What is ${reminder("a")}`, `What is ${reminder("a")}`],
  ])("are found in %j", async (text, words) => {
    const found = await session(user("q", null, text), reply("a", "q"))
    expect(found).toMatchObject({ prompts: [words], session: { title: words.split("\n")[0] } })
  })

  it("are kept beside a result, in a command that was interrupted, and in one that only printed", async () => {
    const found = await session(
      ...[user("q", null), reply("c", "q", use("x"))],
      user("r", "c", [...result("x", "out"), { type: "text", text: "and be brief" }]),
      user("m", "r", "<command-name>/model</command-name><command-args>opus</command-args>"),
      user("o", "m", "<local-command-stdout>Set</local-command-stdout>"),
      ...[user("f", "o", "<command-name>/fix</command-name>"), user("i", "f", "[Request interrupted by user]")],
    )
    expect(found).toMatchObject({ prompts: ["q", "/fix"], asides: ["/model opus\nSet"] })
    expect(found.shown).toEqual(["Read out", "user_message and be brief"])
  })

  it("are counted where they cannot be shown", async () => {
    const found = await session(
      ...[user("q", null, [{ type: "document" }]), reply("a", "q")],
      user("r", "a", result("lost", "out")),
    )
    expect(found.prompts).toEqual(["[document]"])
    expect(found.asides).toEqual([expect.stringMatching(/1 part .*document/), expect.stringContaining("1 result")])
  })
})

describe("subagents' tokens count", () => {
  const call = [user("q", null), reply("c", "q", use("x", "Agent", { prompt: "look" }))]
  const answer = (report) => user("r", "c", result("x", "found"), { toolUseResult: { agentId: "gone", ...report } })

  it("from files that no call names, without the parent's replies that they copy", async () => {
    const folder = scratch()
    const copy = { ...two[1], ...side }
    fileOf([copy, reply("sum", "a1", "sum", side)], join(folder, "s/subagents/agent-acompact-1.jsonl"))
    fileOf([reply("deep", null, "deep", side)], join(folder, "s/subagents/workflows/w/agent-2.jsonl"))
    fileOf([reply("old", null, "old", side)], join(folder, "agent-3.jsonl"))
    fileOf([reply("other", null, "other", { ...side, sessionId: "t" })], join(folder, "agent-4.jsonl"))
    const found = await read(fileOf(two, join(folder, "s.jsonl")))
    expect(found).toMatchObject({ tokens: 25, asides: [expect.stringContaining("3 messages of subagents")] })
  })

  it("from the copies in progress lines, if the file is gone", async () => {
    const copy = (uuid, output) => {
      const message = reply(`inner-${uuid}`, null, uuid, { id: "m", output })
      return link(uuid, "c", { parentToolUseID: "x", data: { type: "agent_progress", message } })
    }
    const found = await session(...call, copy("one", 1), copy("two", 7), answer({ usage: { output_tokens: 7 } }))
    expect(found).toMatchObject({
      tokens: 12,
      shown: ["Agent found", "> assistant_message one", "> assistant_message two"],
    })
  })

  it("from the call's result, if there is nothing else", async () => {
    const found = await session(...call, answer({ usage: { output_tokens: 7 } }))
    expect(found).toMatchObject({ tokens: 12, asides: [expect.stringContaining("whose file is gone")] })
  })
})

const MOVES = ["turn", "calls", "rewind", "root", "lost", "midway", "compact", "replay", "fork", "sidechain"] as const

/** Plays the moves as Claude Code and its faults would, and keeps its own account of the right result. */
const play = (moves: ReadonlyArray<readonly [(typeof MOVES)[number], number]>) => {
  const lines = [...exchange(0, null)]
  /** The turns that stand. `parent` is set on those that a rewind may go back to. */
  let turns = [{ texts: ["q0", "a0"], parent: undefined }]
  let [tip, counted, tokens] = ["a0", 0, 5]
  const say = (n, parent, isSound = true) => {
    lines.push(...exchange(n, parent))
    turns.push({ texts: [`q${n}`, `a${n}`], parent: isSound ? parent : undefined })
    tip = `a${n}`
    tokens += 5
  }
  for (const [at, [move, pick]] of moves.entries()) {
    const n = at + 1
    const chosen = turns[pick % turns.length]
    if (move === "rewind" && chosen.parent !== undefined) {
      counted += turns.slice(turns.indexOf(chosen)).flatMap(({ texts }) => texts).length
      turns = turns.slice(0, turns.indexOf(chosen))
      say(n, chosen.parent)
    } else if (move === "root" || move === "midway") {
      lines.push(link(`p${n}`, move === "root" ? null : turns.findLast(({ texts }) => texts[0][0] === "q").texts[0]))
      say(n, `p${n}`, false)
    } else if (move === "lost") say(n, `gone${n}`, false)
    else if (move === "compact" || move === "replay") {
      const copies = move === "replay" ? lines.filter((record) => !record.isSidechain).slice(0, 1 + pick) : []
      lines.push(
        ...copies,
        link(`h${n}`, copies.at(-1)?.uuid ?? tip),
        boundary(`b${n}`, `h${n}`),
        summary(`s${n}`, `b${n}`),
      )
      turns.push({ texts: [`s${n}`], parent: undefined })
      tip = `s${n}`
    } else if (move === "sidechain") {
      lines.push(user(`x${n}`, null, `x${n}`, side), reply(`y${n}`, `x${n}`, `y${n}`, side))
      counted += 1
      tokens += 5
    } else if (move === "calls" || move === "fork") {
      lines.push(user(`q${n}`, tip), reply(`c${n}`, `q${n}`), link(`h${n}`, `q${n}`))
      lines.push(reply(`a${n}`, move === "fork" ? `h${n}` : `c${n}`))
      turns.push({ texts: [`q${n}`, `c${n}`, `a${n}`], parent: tip })
      tip = `a${n}`
      tokens += 10
    } else say(n, tip)
  }
  return { lines, texts: turns.flatMap(({ texts }) => texts), counted, tokens }
}

/** The messages that Claude Code gives its model when it resumes at a line. */
const heldAt = (lines, uuid): Array<string> => {
  const found = lines.find((record) => record.uuid === uuid)
  return found === undefined ? [] : [...heldAt(lines, found.parentUuid), ...(found.message ? [uuid] : [])]
}

it("holds for any mix of rewinds and faults, and gives a cursor only where the agent holds what is shown", async () => {
  const path = join(scratch(), "session.jsonl")
  const moves = fc.array(fc.tuple(fc.constantFrom(...MOVES), fc.nat(20)), { maxLength: 12 })
  const property = fc.asyncProperty(moves, async (made) => {
    const { lines, ...expected } = play(made)
    const { parts, asides, tokens } = await read(fileOf(lines, path))
    const texts: Array<string> = []
    for (const { type, prompt, body, aside, cursor } of parts) {
      if (prompt || (type === "item" && !aside)) texts.push(prompt?.text ?? body.text ?? body.summary)
      const since = texts.findLastIndex((text) => text.startsWith("s"))
      if (cursor) expect(heldAt(lines, cursor.position)).toEqual(texts.slice(Math.max(0, since)))
    }
    const counted = asides.reduce((sum, text) => sum + Number(/\d+/.exec(text)[0]), 0)
    expect({ texts, counted, tokens }).toEqual(expected)
  })
  await fc.assert(property, { numRuns: 150 })
})
