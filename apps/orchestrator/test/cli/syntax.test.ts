import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import * as Either from "effect/Either"
import { describe, expect, it } from "vitest"
import { parseAnswer, parseDecision } from "../../src/cli/live/replies.ts"
import { parsePoint } from "../../src/cli/names/labels.ts"
import { matchThreads } from "../../src/cli/names/threads.ts"
import { renderHelp } from "../../src/cli/render/help.ts"
import { lookOf } from "../../src/cli/render/look.ts"
import { arrange } from "../../src/cli/syntax/arrange.ts"
import { parametersOf } from "../../src/cli/syntax/describe.ts"
import { argument, flag, text, valued } from "../../src/cli/syntax/parameters.ts"

const syntax = {
  name: "say",
  summary: "Say something",
  notes: [],
  ...parametersOf({
    thread: argument("THREAD", "Where"),
    words: Args.repeated(argument("TEXT", "What")),
    force: flag("force", "Insist"),
    title: text("title", "TEXT", "A title"),
    attach: Options.repeated(valued("attach", "FILE", "A file")),
  }),
}

describe("arguments", () => {
  it.each([
    ["t --force 0", "--force -- t 0"],
    ["--title=a=b t hi", "--title a=b -- t hi"],
    ["t --attach a hi --attach b", "--attach a --attach b -- t hi"],
    ["t -- --force", "-- t --force"],
    ["t -5 -", "-- t -5 -"],
  ])("arranges %s", (given, arranged) => {
    expect(arrange(syntax, given.split(" "))).toEqual(Either.right(arranged.split(" ")))
  })

  it.each([
    ["t --forse", "Unknown option --forse. Did you mean --force?"],
    ["t --title", "--title needs a value."],
    ["t --title --force", "--title needs a value."],
    ["t --force=no", "--force takes no value."],
    ["t --title a --title b", "--title is given twice."],
    ["--force", "THREAD is missing."],
  ])("refuses %s", (given, problem) => {
    expect(Either.merge(arrange(syntax, given.split(" ")))).toBe(problem)
  })

  it("writes help from the parsers themselves", () => {
    expect(renderHelp(syntax, lookOf({ colour: false }))).toEqual([
      "Say something.",
      "",
      "Usage: heddle say THREAD [TEXT...] [options]",
      "",
      "Arguments:",
      "  THREAD  Where",
      "  TEXT    What",
      "",
      "Options:",
      "  --force        Insist",
      "  --title TEXT   A title",
      "  --attach FILE  A file",
    ])
  })
})

describe("names", () => {
  const threads = [
    { id: "add123", title: "Docs", archived: false },
    { id: "add456", title: "Docs", archived: true },
    { id: "f00", title: "add", archived: false },
  ]

  it.each([
    ["add", ["f00"]],
    ["ad", ["add123", "add456"]],
    ["add4", ["add456"]],
    ["Docs", ["add123"]],
    ["ADD", ["f00"]],
    ["", []],
  ])("takes the thread name %j", (name, ids) => {
    expect(matchThreads(name, threads).map(({ id }) => id)).toEqual(ids)
  })

  it("splits a run's name at its last colon", () => {
    expect(["3", "fix: login:12", "a:", "-1"].map(parsePoint)).toEqual([
      { thread: undefined, ordinal: 3 },
      { thread: "fix: login", ordinal: 12 },
      null,
      null,
    ])
  })
})

describe("replies", () => {
  it("approves only on a clear yes", () => {
    expect(["", "yep", " Y ", "always", "n", "s"].map(parseDecision)).toEqual([
      null,
      null,
      "accept",
      "acceptForSession",
      "decline",
      "cancel",
    ])
  })

  it("takes numbers as options and other text as it is", () => {
    const single = { id: "q", question: "Which?", options: [{ label: "A" }, { label: "B" }], multiSelect: false }
    const answers = ["2", "1,2", "3", "", "neither"].map((line) => parseAnswer(line, single))
    expect(answers).toEqual([["B"], null, null, null, ["neither"]])
    expect(parseAnswer("2, 1", { ...single, multiSelect: true })).toEqual(["B", "A"])
    expect(parseAnswer("8080", { ...single, options: [] })).toEqual(["8080"])
  })
})
