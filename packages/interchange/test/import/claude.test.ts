import { describe, expect, it } from "vitest"
import { MAX_LINE_BYTES } from "../../src/import/jsonl.ts"
import { line, reply, result, use, user } from "./claudeLines.ts"
import { fileOf, read } from "./reading.ts"

const session = (...lines) => read(fileOf(lines))
const first = [user("q1", null), reply("a1", "q1")]
const second = [user("q2", "a1"), reply("a2", "q2")]

describe("a Claude Code session", () => {
  it("has content as a string or as blocks, in messages and in results", async () => {
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }
    const { starts, shown } = await session(
      user("q", null, [{ type: "text", text: "look\u2028here" }, image, { type: "hologram" }]),
      reply("a", "q", [...use("x"), ...use("y")]),
      user("r", "a", [...result("x", "plain"), ...result("y", [{ type: "text", text: "blocks" }])]),
      reply("b", "r", "seen"),
    )
    expect(starts[0].prompt).toEqual({ text: "look\u2028here", images: [{ mimeType: "image/png", base64: "AAAA" }] })
    expect(shown).toEqual(["Read plain", "Read blocks", "assistant_message seen"])
  })

  it("merges the lines of one reply, and takes usage from the last alone", async () => {
    const { shown, usage } = await session(
      user("q", null),
      reply("a", "q", "one", { id: "m1", output: 1 }),
      reply("b", "a", "two", { id: "m1", output: 9 }),
    )
    expect(shown).toEqual(["assistant_message one", "assistant_message two"])
    expect(usage).toMatchObject([{ output: 9 }])
  })

  it("keeps parallel calls when the file ends on a side branch, and gives that run no cursor", async () => {
    const { shown, ends } = await session(
      user("q", null),
      reply("a", "q", use("x"), { id: "m1" }),
      reply("b", "a", use("y"), { id: "m1" }),
      user("r", "a", result("x", "fast")),
    )
    expect(shown).toEqual(["Read fast", "Read (interrupted)"])
    expect(ends).toMatchObject([{ outcome: "interrupted", cursor: null }])
  })

  it("leaves out a rewound branch, also when the rewind was to the very start", async () => {
    expect((await session(...first, ...second, user("q3", "a1"))).prompts).toEqual(["q1", "q3"])
    expect((await session(...first, user("q3", null))).prompts).toEqual(["q3"])
  })

  it.each([
    ["no parentUuid", [user("q2"), reply("a2")]],
    ["a parent that is not in the file", [user("q2", "gone"), reply("a2", "q2")]],
    ["parents that form a ring", [user("q2", "a2"), reply("a2", "q2")]],
  ])("is read in file order with %s, and has no cursor from there on", async (_, lines) => {
    expect(await session(...first, ...lines)).toMatchObject({ prompts: ["q1", "q2"], positions: ["a1", null] })
  })

  it("shows a repeated line once, and two lines that only share a uuid both", async () => {
    const repeated = await session(...first, first[1], ...first, ...second, second[1])
    expect(repeated).toMatchObject({ shown: ["assistant_message a1", "assistant_message a2"], prompts: ["q1", "q2"] })
    expect(repeated.usage).toHaveLength(2)
    const { prompts, starts } = await session(...first, user("q1", "a1", "other"))
    expect(prompts).toEqual(["q1", "other"])
    expect(starts[0].key).not.toBe(starts[1].key)
  })

  it("nests inline sidechains under the calls that began them", async () => {
    const side = { isSidechain: true }
    const { shown, items, prompts } = await session(
      user("q", null),
      reply("a", "q", [...use("x", "Task", { prompt: "left" }), ...use("y", "Task", { prompt: "right" })]),
      user("right", null, "right", side),
      user("left", null, "left", side),
      reply("L", "left", "L", side),
      reply("R", "right", "R", side),
      user("r", "a", [...result("x", "1"), ...result("y", "2")]),
    )
    expect(prompts).toEqual(["q"])
    expect(shown).toEqual(["Task 1", "> assistant_message L", "Task 2", "> assistant_message R"])
    expect(items.map(({ key, parentKey }) => key ?? parentKey)).toEqual(["x", "x", "y", "y"])
  })

  it("takes neither meta lines nor local commands for prompts, but a command that the model answered", async () => {
    const found = await session(
      { type: "summary", summary: "Ours", leafUuid: "a1" },
      { type: "summary", summary: "Another session's", leafUuid: "elsewhere" },
      ...first,
      user("c", "a1", "<command-name>/model</command-name>"),
      user("o", "c", "<local-command-stdout>Set</local-command-stdout>"),
      user(
        "d",
        "o",
        "<command-message>fix</command-message><command-name>/fix</command-name><command-args>it</command-args>",
      ),
      user("m", "d", "Fix what is named.", { isMeta: true }),
      reply("a2", "m"),
    )
    expect(found).toMatchObject({ prompts: ["q1", "/fix it"], session: { title: "Ours" }, positions: ["a1", "a2"] })
  })

  it("tells a steer, a declined call, an interrupt and an error of the API", async () => {
    const { shown, ends } = await session(
      user("q", null),
      line("attachment", "s", "q", undefined, { attachment: { type: "queued_command", prompt: "also this" } }),
      reply("a", "s", use("x")),
      user("r", "a", result("x", "The user doesn't want to proceed", { is_error: true })),
      user("i", "r", "[Request interrupted by user for tool use]"),
      user("q2", "i"),
      reply("e", "q2", "API Error: 529", { model: "<synthetic>", isApiErrorMessage: true }),
    )
    expect(shown).toEqual(["user_message also this", "Read The user doesn't want to proceed (declined)"])
    expect(ends).toMatchObject([{ outcome: "interrupted" }, { outcome: "failed", error: "API Error: 529" }])
  })

  it("keeps an automatic compaction inside its turn", async () => {
    const boundary = { subtype: "compact_boundary", logicalParentUuid: "q2", compactMetadata: { trigger: "auto" } }
    const { prompts, items } = await session(
      ...first,
      second[0],
      line("system", "b", null, undefined, boundary),
      user("s", "b", "So far", { isCompactSummary: true }),
      reply("a2", "s"),
    )
    expect(prompts).toEqual(["q1", "q2"])
    expect(items[1].body).toMatchObject({ type: "compaction", trigger: "auto", summary: "So far" })
  })

  it.each([{ forkedFrom: { sessionId: "p" } }, { requestSessionId: "p" }, { sessionId: "p" }])(
    "does not pay for a reply copied with %j",
    async (mark) => {
      expect((await session(first[0], reply("a1", "q1", "a1", mark), ...second)).usage).toHaveLength(1)
    },
  )

  it.each([
    ["torn", () => JSON.stringify(first[1]).slice(0, 50)],
    ["without its message", () => ({ ...first[1], message: 7 })],
    ["a text without its words", () => reply("a1", "q1", [{ type: "text", text: null }])],
    ["a call without its name", () => reply("a1", "q1", [{ type: "tool_use", id: "x", input: {} }])],
    ["giant", () => reply("a1", "q1", "x".repeat(MAX_LINE_BYTES))],
  ])("reports a line that is %s, and has the rest", async (_, bad) => {
    const found = await session(first[0], "", bad(), ...second)
    expect(found).toMatchObject({ problems: [{ line: 3 }], prompts: ["q1", "q2"], positions: [null, null] })
  })

  it("saves a record that a torn line ran into", async () => {
    const joined = `{"type":"user","message":{"content":"cut {${JSON.stringify(user("q2", "a1", 'a "}" \\'))}`
    const found = await session(...first, joined, second[1])
    expect(found).toMatchObject({ problems: [{ line: 3 }], prompts: ["q1", 'a "}" \\'], positions: ["a1", null] })
  })
})

it.each(["many", -1, 1.5, {}])("reports the token count %j, and counts the rest", async (output) => {
  const found = await read(fileOf([user("u", null), reply("a", "u", "a", { output }), user("v", "a"), reply("b", "v")]))
  expect(found.problems).toMatchObject([{ line: 2, message: expect.stringContaining("output_tokens") }])
  expect(found).toMatchObject({ tokens: 5, positions: ["a", "b"] })
})
